"""Programs close their files in `__del__`, which may run after the interpreter has emptied our modules."""

import functools
import sys
from typing import Any

from autopatch.engine.patch import Function


def until_finalizing(function: Function) -> Function:
    """The patch steps aside once Python is ending. The work at exit, or the object's own end, then does the upload."""
    is_finalizing = sys.is_finalizing

    @functools.wraps(function)
    def call(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return original(*args, **kwargs) if is_finalizing() else function(original, *args, **kwargs)

    return call
