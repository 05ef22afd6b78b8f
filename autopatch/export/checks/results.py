"""What a check found."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from autopatch.export import source

CHECK_FAILED = "the check itself failed"


class Status(Enum):
    PASSED = "passed"
    MISMATCH = "mismatch"
    SKIPPED = "skipped"
    FAILED_IN_TORCH = "failed in PyTorch"
    FAILED_IN_RUNTIME = "failed in ONNX Runtime"


class Stage(Enum):
    OPERATOR = "operator"
    OPTIMIZER = "optimizer"
    MODEL = "model"
    PROBES = "probes"
    FILE = "file"


@dataclass(frozen=True)
class Place:
    """Where in the user's model a result belongs."""

    operator: str
    module: str = ""
    lines: tuple[source.Line, ...] = ()

    @classmethod
    def at(cls, operator: str, modules: Iterable[str], stack_trace: str) -> "Place":
        module = next((name for name in reversed(list(modules)) if name), "")
        return cls(operator, module, source.lines(stack_trace))


@dataclass
class Case:
    """What it takes to see a mismatch again: a model with its inputs, and whatever gives the right outputs."""

    model: bytes
    feeds: dict[str, Any]
    expected: list[Any]
    call: tuple[str, Any, Any, list[int] | None] | None = None  # an ATen operator, its arguments, the outputs in use


@dataclass
class Result:
    stage: Stage
    status: Status
    place: Place
    detail: str = ""
    case: Case | None = field(default=None, repr=False)
    widened: bool = False  # ran in float32, for want of a bfloat16 kernel
    reproducer: str | None = None  # the script that was written from `case`, relative to the report

    @property
    def is_fault(self) -> bool:
        return self.status not in (Status.PASSED, Status.SKIPPED)


CheckedExport = tuple[str, list[Result]]  # with its title


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:400]}"
