"""Find the line of source that an operator came from, or that is running."""

import linecache
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from itertools import dropwhile, takewhile
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

_FRAME = re.compile(r'File "(.+)", line (\d+), in ')
_TORCH_OR_GENERATED = re.compile(r"[/\\]torch[/\\]|^<")
_SYMBOLIC_NUMBERS = re.compile(r"[/\\]torch[/\\](__init__|.*sym_node)\.py$")
_OUR_PACKAGE = f"{Path(__file__).parents[1]}/"
_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}: {linecache.getline(self.file, self.number).strip()}"


class Position(NamedTuple):
    lines: tuple[Line, ...] = ()
    module: str = ""

    @property
    def is_users(self) -> bool:
        return bool(self.lines) and not is_installed(self.lines[0].file)


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED)


def position(modules: Mapping[int, str], outermost: CodeType) -> Position:
    """Where the model is now. modules: their names, by id. outermost: the function that called the model."""
    frames = list(takewhile(lambda frame: frame.f_code is not outermost, _frames()))
    owners = (frame.f_locals.get("self") for frame in frames if frame.f_code.co_name == "forward")
    module = next(filter(None, (modules.get(id(owner)) for owner in owners)), "")
    return Position(chosen(map(_line, frames)), module)


def caller() -> tuple[Line, ...]:
    """The line that asked for the export."""
    return chosen(map(_line, _frames()))[:1]


def asking_lines() -> tuple[Line, ...]:
    """The model's lines, if its own code is asking torch for a size's value, and no operator is."""
    stack: Iterator[Line] = map(_line, _within_the_exporter())
    stack = dropwhile(lambda line: _SYMBOLIC_NUMBERS.search(line.file) or line.file.startswith(_OUR_PACKAGE), stack)
    asking = next(stack, None)
    return chosen([asking, *stack]) if asking and not _TORCH_OR_GENERATED.search(asking.file) else ()


def _line(frame: FrameType) -> Line:
    return Line(frame.f_code.co_filename, frame.f_lineno)


def _within_the_exporter() -> Iterator[FrameType]:
    return takewhile(lambda frame: "onnx._internal" not in frame.f_globals.get("__name__", ""), _frames())


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


# torch gives each node a stack trace that holds only methods named `forward`. Every later form of the node shares that
# string, so its id is a key to the whole stack, and nothing has to be added to the export.
_stacks: dict[int, tuple[str, list[Line]]] = {}


def remember(stack_trace: str) -> None:
    """Note the present stack, from the exporter's call of the model inwards."""
    if id(stack_trace) in _stacks:
        return
    found: list[Line] = []
    depth = 0
    for frame in _within_the_exporter():
        found.append(_line(frame))
        depth = len(found) if frame.f_code.co_name == "forward" else depth
    _stacks[id(stack_trace)] = stack_trace, found[:depth]


def forget() -> None:
    _stacks.clear()


def lines(stack_trace: str) -> tuple[Line, ...]:
    """Those of an operator, from the stack trace of its node."""
    stack = _stacks.get(id(stack_trace), ("", []))[1]
    written = [Line(file, int(number)) for file, number in reversed(_FRAME.findall(stack_trace))]
    return chosen(stack) or chosen(written) or tuple(written[:1])


def chosen(stack: Iterable[Line]) -> tuple[Line, ...]:
    """From a stack that starts innermost: the user's own line, then a library's if that is where the operator is."""
    outside = [
        line for line in stack if not (_TORCH_OR_GENERATED.search(line.file) or line.file.startswith(_OUR_PACKAGE))
    ]
    own = [line for line in outside if not is_installed(line.file)]
    return tuple(dict.fromkeys(own[:1] + outside[:1]))
