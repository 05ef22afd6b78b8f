"""What `scan` finds."""

from typing import Literal, NamedTuple

Kind = Literal["import", "kernel", "comparison", "float64", "folder", "skipped"]
Level = Literal["problem", "note", "ok"]
Guard = Literal["try", "availability", "type-checking", "function", "condition", "none"]
Role = Literal["output", "data"]


class Finding(NamedTuple):
    kind: Kind
    level: Level
    file: str  # relative to the scanned folder
    line: int | None  # None for a whole file
    subject: str  # a dotted name, a folder, or the code itself
    detail: str
    cell: int | None = None  # in a notebook, where `line` counts from the top of the cell
    guard: Guard | None = None  # of an import
    covered: bool | None = None  # of an import
    role: Role | None = None  # of a folder
    mapped: bool | None = None  # of a folder


def skipped(file: str, reason: str, line: int | None = None, cell: int | None = None) -> Finding:
    return Finding("skipped", "note", file, line, "", reason, cell)
