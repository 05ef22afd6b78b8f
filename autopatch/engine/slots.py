"""Put wrappers into modules and classes, and put the originals back."""

import gc
import inspect
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from types import ClassMethodDescriptorType
from typing import Any

from autopatch.engine import wrapper as wrappers
from autopatch.engine.wrapper import Rank, Wrapper

# Every wrapper ever made for a location. They are reused, so that early copies come back to life on a second `enable`.
_known: dict[str, list[Wrapper]] = {}
_filled: dict[str, "_Slot"] = {}


class _Slot:
    """A location, and what it holds at this moment."""

    def __init__(self, location: str) -> None:
        module, _, path = location.partition(":")
        *parents, self.attribute = path.split(".")
        self.owner: Any = reduce(getattr, parents, sys.modules[module])
        self.content = _stored(self.owner, self.attribute)  # as the owner stores it: a `classmethod` object, for one
        self.inherited = self.attribute not in vars(self.owner)

    @property
    def is_property(self) -> bool:
        return isinstance(self.owner, type) and hasattr(type(self.content), "__set__")

    @property
    def function(self) -> Any:
        if type(self.content) in (classmethod, staticmethod):
            return self.content.__func__
        if self.is_property:
            return getattr(self.content, "fget", None) or self.content.__get__
        return self.content

    def fill(self, function: Callable[..., Any]) -> None:
        """Store another function, in the same kind of descriptor as the present one."""
        content: Any = function
        if type(self.content) in (classmethod, staticmethod):
            content = type(self.content)(function)
        elif type(self.content) is ClassMethodDescriptorType:  # a native class method
            content = classmethod(function)
        elif self.is_property:
            content = property(function, self.content.__set__, self.content.__delete__, self.content.__doc__)
        setattr(self.owner, self.attribute, content)

    def restore(self) -> None:
        if self.inherited:
            delattr(self.owner, self.attribute)
        else:
            setattr(self.owner, self.attribute, self.content)


def _stored(owner: Any, attribute: str) -> Any:
    if isinstance(owner, type):
        getattr(owner, attribute)  # for its clearer error
        return inspect.getattr_static(owner, attribute)
    return getattr(owner, attribute)


def exists(location: str) -> bool:
    try:
        _Slot(location)
    except (AttributeError, KeyError):
        return False
    return True


def install(location: str, related: Sequence[str], rank: Rank, function: Callable[..., Any]) -> None:
    """Patch one location. Among `related` locations, those that held one object go on holding one object."""
    slot = _Slot(location)
    current = slot.function
    if not callable(current):
        raise TypeError(f"{location} is a {type(current).__name__}, not a function")
    candidates = (each for name in (location, *related) for each in _known.get(name, ()))
    wrapper = next((each for each in candidates if each is current or each.__wrapped__ is current), None)
    if wrapper is None:
        wrapper = wrappers.wrap(current, location)
    if wrapper is not current:
        slot.fill(wrapper)
        _filled[location] = slot
    if not any(each is wrapper for each in _known.setdefault(location, [])):
        _known[location].append(wrapper)
    wrappers.set_patch(wrapper, rank, function)


def remove(locations: Sequence[str], rank: Rank) -> None:
    """Take one patch out. A wrapper that someone else has wrapped in turn stays where it is, and passes calls on."""
    ours = {id(each): each for location in locations for each in _known.get(location, ())}
    for wrapper in ours.values():
        wrappers.set_patch(wrapper, rank, None)
    shared = [name for name, known in _known.items() if any(id(each) in ours for each in known)]
    for location in filter(exists, shared):
        slot = _Slot(location)
        if id(slot.function) in ours and wrappers.is_idle(slot.function):
            before = _filled.pop(location, None)
            if before and before.owner is slot.owner and before.function == slot.function.__wrapped__:
                before.restore()
            elif not slot.inherited:
                slot.fill(slot.function.__wrapped__)  # the module copied our wrapper when it was imported


def force_attribute(owner: type, name: str, value: Any) -> None:
    """For a native class, which `setattr` refuses."""
    import ctypes

    gc.get_referents(vars(owner))[0][name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
