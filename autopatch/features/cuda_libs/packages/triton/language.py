"""A kernel's body never runs, so only what a module uses outside one is defined."""

from typing import Any

import wrapt

from . import _placeholders

__path__: list[str] = []  # the real one has submodules


class constexpr(wrapt.ObjectProxy):  # type: ignore[type-arg]
    @property
    def value(self) -> Any:
        return self.__wrapped__


def __getattr__(name: str) -> Any:
    return _placeholders.member(__name__, name)
