"""What the checks need to know of the process. The patch that starts them finds it out."""

from contextvars import ContextVar
from typing import NamedTuple


class Options(NamedTuple):
    keep_cases: bool = False  # for the reproducers that go with a report file
    fills_fakes: bool = False  # fake-weights is on, so a fake tensor may have real values
    weights_in_files: bool = False  # lowmem or fake-weights is on, so a copy of a weight belongs in a file too


options: ContextVar[Options] = ContextVar("options", default=Options())  # noqa: B039  (it cannot be changed)
