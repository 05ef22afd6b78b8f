"""Classes that take the place of torch's, and make the target's objects.

They are real classes, unlike the engine's wrappers: programs derive classes and metaclasses from them. A class that
torch knows by identity cannot be replaced, so its calls are intercepted instead.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from autopatch.engine.slots import force_metaclass

Maker = Callable[[type, tuple[Any, ...], dict[str, Any]], Any]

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


_makers: dict[type, list[Maker]] = {}


class _Intercepted(type):
    __module__ = "torch"  # a native class has no such entry, so it shows its metaclass's, also to pickle

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        makers = _makers.get(cls)  # a subclass has none
        return makers[-1](cls, args, kwargs) if makers else super().__call__(*args, **kwargs)


def intercepting(makers: Mapping[type, Maker]) -> Iterator[None]:
    """A `setup` that sends the calls of torch's native classes to makers. The original is `type.__call__`."""
    for kind, make in makers.items():
        _makers.setdefault(kind, []).append(make)
        force_metaclass(kind, _Intercepted)
    yield
    for kind in makers:
        _makers[kind].pop()
        if not _makers[kind]:
            force_metaclass(kind, type)
