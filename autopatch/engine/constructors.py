"""Give a native class a `__new__` written in Python. The class keeps its identity, its metaclass and its objects."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

from autopatch.engine.slots import force_attribute

_TP_NEW = 65  # the slot's number in the stable ABI
_get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(("PyType_GetSlot", ctypes.pythonapi))
_NewFunction = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object, ctypes.py_object)


class _InPython:
    """Its slot holds the C function that looks `__new__` up and calls it."""

    def __new__(cls) -> Any: ...


def _slot_of(kind: type) -> ctypes.c_void_p:
    """The C API can read the slot but not write it, so its place is found in a class whose value for it is known."""
    size = ctypes.sizeof(ctypes.c_void_p)
    words = (ctypes.c_void_p * (type.__basicsize__ // size)).from_address(id(_InPython))
    slot = ctypes.c_void_p.from_address(id(kind) + size * list(words).index(_get_slot(_InPython, _TP_NEW)))
    if slot.value != _get_slot(kind, _TP_NEW):
        raise TypeError(f"{kind.__name__} is not laid out as other classes are")
    return slot


def replace_new(kind: type, new: Callable[..., Any]) -> Callable[[], None]:
    """Have `new(original, cls, *args, **kwargs)` make the objects of `kind`. Returns a function that undoes it."""
    slot, entry = _slot_of(kind), vars(kind)["__new__"]
    address = slot.value
    native = _NewFunction(address or 0)

    def original(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        if not issubclass(cls, kind):  # the native function would write into any object
            raise TypeError(f"{cls.__name__} is not a subclass of {kind.__name__}")
        return native(cls, args, kwargs)

    def undo() -> None:
        slot.value = address
        force_attribute(kind, "__new__", entry)

    force_attribute(kind, "__new__", staticmethod(partial(new, original)))
    slot.value = _get_slot(_InPython, _TP_NEW)
    return undo
