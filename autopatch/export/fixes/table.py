"""The table of corrected translations, and the decorator that enters one."""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, NoReturn

import torch
from onnxscript import opset18

aten = torch.ops.aten  # what is translated
op = opset18  # what translations are written in
Translation = Callable[..., Any]

FIXES: dict[tuple[Any, bool], Translation] = {}  # by operator, and whether it is for complex inputs


def fix(*operators: Any, complex: bool = False, **extra: Any) -> Callable[[Translation], Translation]:
    """Declare the translation of some overloads.

    Its docstring says what the stock translation gets wrong; docs/onnx-fix.md is written from that.
    It is called with the stock translation (None if torch would decompose the operator) and the operator's arguments.
    It hands what stock gets right to stock, so that ordinary models keep the graph that runtimes know how to fuse.
    `extra` is passed to it too, so that one function can serve operators that differ only in that.
    """

    def declare(translation: Translation) -> Translation:
        for operator in operators:
            if (operator, complex) in FIXES:
                raise ValueError(f"{operator} has two fixes")
            FIXES[operator, complex] = update_wrapper(partial(translation, **extra), translation)
        return translation

    return declare


def refuse(what: str, instead: str) -> NoReturn:
    """Fail the export of something that ONNX cannot express."""
    raise NotImplementedError(f"onnx-fix: ONNX cannot express {what}, and the stock export would be wrong. {instead}")
