"""The decorators that declare patches. Declaring one changes nothing until its feature is enabled."""

from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

from autopatch.base.settings import canonical
from autopatch.engine.warning_frames import hide_from_warnings

Function = Callable[..., Any]
Condition = Callable[[], str | None]


class Patch:
    """A plain class, because `dataclasses` is dear to import. `wraps` is false for a `setup`."""

    def __init__(
        self,
        function: Function,
        targets: tuple[str, ...],
        aliases: tuple[str, ...] = (),
        requires: str | None = None,
        unless: Condition | None = None,
        order: int | None = None,
        wraps: bool = True,
    ) -> None:
        self.function, self.targets, self.aliases = function, targets, aliases
        self.requires, self.unless, self.order, self.wraps = requires, unless, order, wraps

    @property
    def name(self) -> str:
        return canonical(self.function.__name__)

    @property
    def doc(self) -> str:
        return self.function.__doc__ or ""

    @property
    def library(self) -> str:
        return self.modules[0] if self.modules else ""

    @property
    def modules(self) -> list[str]:
        return list(dict.fromkeys(location.partition(":")[0] for location in (*self.targets, *self.aliases)))


def patch(
    *targets: str,
    aliases: Sequence[str] = (),
    requires: str | None = None,
    unless: Condition | None = None,
    order: int | None = None,
) -> Callable[[Callable[..., Any]], Patch]:
    """Declare a function that is called in place of each `module:attribute` target, with the original in front.

    The original of a method, class method or property is unbound: `self` or `cls` comes next.

    aliases: other places that may hold the target. One that does not exist is no error.
    requires: a requirement such as `torch>=2.1`. With another version the patch is skipped, with a warning.
    unless: returns a reason to skip the patch quietly, or None. Asked when the target's module is imported.
    order: among the patches of one target the lowest is outermost. The default is the feature's.
    """
    if not targets or isinstance(aliases, str):
        raise TypeError("use @patch('module:attribute', aliases=['other.module:attribute'])")
    for location in (*targets, *aliases):
        if not isinstance(location, str) or location.count(":") != 1 or not all(location.split(":")):
            raise ValueError(f"a patch target looks like 'package.module:attribute', not {location!r}")
    return lambda function: Patch(hide_from_warnings(function), targets, tuple(aliases), requires, unless, order)


def setup(
    *modules: str, requires: str | None = None, unless: Condition | None = None
) -> Callable[[Callable[[], Iterator[None]]], Patch]:
    """Declare a change that is no wrapper, such as a registration: a generator that makes it, yields and undoes it.

    It runs when the first of `modules` is imported, or at once if none is named.
    """
    return lambda function: Patch(function, modules, requires=requires, unless=unless, wraps=False)


def patches_in(module: ModuleType) -> list[Patch]:
    """Its own, and those in its list `PATCHES`."""
    table = vars(module).get("PATCHES")
    values = (*vars(module).values(), *(table if type(table) is list else ()))
    return list(dict.fromkeys(value for value in values if type(value) is Patch))
