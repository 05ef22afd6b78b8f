"""Lets a module that defines Triton kernels be imported. None of them can be launched."""

from typing import Any

from . import _placeholders, language, testing
from ._kernels import Config, JITFunction, OutOfResources, autotune, heuristics, jit

__version__ = "3.3.1"
__all__ = [
    "Config",
    "JITFunction",
    "OutOfResources",
    "autotune",
    "cdiv",
    "heuristics",
    "jit",
    "language",
    "next_power_of_2",
    "testing",
]

_submodule_spec = _placeholders.spec_of  # the finder asks it for a submodule that has no file


def cdiv(x: int, y: int) -> int:
    return (x + y - 1) // y


def next_power_of_2(n: int) -> int:
    return 1 << (n - 1).bit_length() if n > 0 else 0


def __getattr__(name: str) -> Any:
    return _placeholders.member(__name__, name)
