"""The object that stands in for a patched function."""

import contextlib
import pkgutil
import sys
from collections.abc import Callable
from functools import partial, update_wrapper
from operator import attrgetter
from types import MethodType
from typing import Any

import wrapt

Rank = tuple[int, str]  # declared order, then the patch's full name


class Wrapper(wrapt.CallableObjectProxy):  # type: ignore[type-arg]
    """Calls every patch of one function, in order. It compares, hashes and introspects as the original.

    The patches can change under it, so a copy that someone took with `from module import name` follows `enable` and
    `disable` too.
    """

    def __init__(self, original: Callable[..., Any], location: str) -> None:
        super().__init__(original)
        self._self_location = location
        self._self_patches: dict[Rank, Callable[..., Any]] = {}
        self._self_call = original

    # No Python code runs between the caller and the outermost patch.
    __call__ = property(attrgetter("_self_call"))

    def __reduce_ex__(self, protocol: Any) -> Any:
        name = getattr(self, "__qualname__", "")
        with contextlib.suppress(AttributeError, KeyError):
            if attrgetter(name)(sys.modules[self.__module__]) is self:
                return name  # the bytes that the original would give
        return pkgutil.resolve_name, (self._self_location,)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self.__wrapped__)

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(unpatched(subclass), self.__wrapped__)

    def __copy__(self) -> "Wrapper":
        return self

    def __deepcopy__(self, memo: Any) -> "Wrapper":
        return self


class BindingWrapper(Wrapper):
    """For originals that become methods in a class. Built-in functions such as `open` do not."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def wrap(original: Callable[..., Any], location: str) -> Wrapper:
    binds = hasattr(type(original), "__get__") and not isinstance(original, MethodType)
    return (BindingWrapper if binds else Wrapper)(original, location)


def is_wrapper(value: object) -> bool:
    return type(value) in (Wrapper, BindingWrapper)


def set_patch(wrapper: Wrapper, rank: Rank, function: Callable[..., Any] | None) -> None:
    """Add a patch to a wrapper, or with None take it out."""
    patches = wrapper._self_patches
    if function is None:
        patches.pop(rank, None)
    else:
        patches[rank] = function
    call = wrapper.__wrapped__
    # Two features may share a patch; it runs once.
    for each in dict.fromkeys(patches[rank] for rank in sorted(patches, reverse=True)):
        call = update_wrapper(partial(each, call), wrapper.__wrapped__, updated=())
    wrapper._self_call = call


def is_idle(wrapper: Wrapper) -> bool:
    return not wrapper._self_patches


def unpatched(function: Any) -> Any:
    """The function under our wrappers, for code that must not go through any patch."""
    while is_wrapper(function):
        function = function.__wrapped__
    return function
