"""Find the line of source that an operator came from."""

import linecache
import re
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_FRAME = re.compile(r'File "(.+)", line (\d+), in ')
_TORCH_OR_GENERATED = re.compile(r"[/\\]torch[/\\]|^<")
_OUR_PACKAGE = f"{Path(__file__).parents[2]}/"
_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}: {linecache.getline(self.file, self.number).strip()}"


# torch gives each node a stack trace that holds only methods named `forward`. Every later form of the node shares that
# string, so its id is a key to the whole stack, and nothing has to be added to the export.
_stacks: dict[int, tuple[str, list[Line]]] = {}


def remember(stack_trace: str) -> None:
    """Note the present stack, from the exporter's call of the model inwards."""
    if id(stack_trace) in _stacks:
        return
    found: list[Line] = []
    depth = 0
    frame: FrameType | None = sys._getframe(1)
    while frame and "onnx._internal" not in frame.f_globals.get("__name__", ""):
        found.append(Line(frame.f_code.co_filename, frame.f_lineno))
        depth = len(found) if frame.f_code.co_name == "forward" else depth
        frame = frame.f_back
    _stacks[id(stack_trace)] = stack_trace, found[:depth]


def forget() -> None:
    _stacks.clear()


def lines(stack_trace: str) -> tuple[Line, ...]:
    """The innermost line of the user's own, then a library's if that is where the operator is."""
    stack = _stacks.get(id(stack_trace), ("", []))[1]
    written = [Line(file, int(number)) for file, number in reversed(_FRAME.findall(stack_trace))]
    outside = _of_the_model(stack) or _of_the_model(written)
    own = [line for line in outside if not line.file.startswith(_INSTALLED)]
    return tuple(dict.fromkeys(own[:1] + outside[:1] or written[:1]))


def _of_the_model(stack: Iterable[Line]) -> list[Line]:
    return [line for line in stack if not (_TORCH_OR_GENERATED.search(line.file) or line.file.startswith(_OUR_PACKAGE))]
