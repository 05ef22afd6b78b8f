"""Classes that take the place of torch's, and make the target's objects.

They are real classes, unlike the engine's wrappers: programs derive classes and metaclasses from them. A class that
torch knows by identity cannot be replaced, so its calls are intercepted instead.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from autopatch.engine.constructors import replace_new

_users: Counter[tuple[ModuleType, str]] = Counter()  # the features of several accelerators may be on
_originals: dict[tuple[ModuleType, str], Any] = {}


class _StandIn(type):
    make: Callable[..., Any]
    recognizes: Callable[[Any], bool]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.make(*args, **kwargs) if "make" in vars(cls) else super().__call__(*args, **kwargs)

    def __instancecheck__(cls, instance: Any) -> bool:
        return super().__instancecheck__(instance) or ("make" in vars(cls) and cls.recognizes(instance))


def stand_in(
    path: str, base: type, make: Callable[..., Any], recognizes: Callable[[Any], bool], **attributes: Any
) -> type:
    """A subclass of `base` whose calls go to `make`, and whose instances include what `recognizes` accepts."""
    module, _, name = path.rpartition(".")
    metaclass = type("StandIn", (_StandIn, type(base)), {})
    members = {"__module__": module, "make": staticmethod(make), "recognizes": staticmethod(recognizes)}
    return metaclass(name, (base,), members | attributes)  # type: ignore[no-any-return]


def replacing(module: ModuleType, makers: Mapping[str, Callable[[Any], Any]]) -> Iterator[None]:
    """A `setup` that replaces attributes of a module. Each maker is given the original."""
    for name, make in makers.items():
        if not _users[module, name]:
            _originals[module, name] = getattr(module, name)
            setattr(module, name, make(_originals[module, name]))
        _users[module, name] += 1
    yield
    for name in makers:
        _users[module, name] -= 1
        if not _users[module, name]:
            setattr(module, name, _originals.pop((module, name)))


_undo: dict[type, Callable[[], None]] = {}
_interceptors: Counter[type] = Counter()


def intercepting(makers: Mapping[type, Callable[..., Any]]) -> Iterator[None]:
    """A `setup` that has makers stand for the `__new__` of native classes. Each is given the original in front."""
    for kind, make in makers.items():
        if not _interceptors[kind]:
            _undo[kind] = replace_new(kind, make)
        _interceptors[kind] += 1
    yield
    for kind in makers:
        _interceptors[kind] -= 1
        if not _interceptors[kind]:
            _undo.pop(kind)()
