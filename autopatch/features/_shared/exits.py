"""Shared by the features that have writes to finish when a process ends."""

from typing import Any

from autopatch.base import shutdown
from autopatch.engine.patch import Function, patch


@patch("os:_exit")
def exit_at_once(original: Function, /, status: Any) -> Any:
    """Finish unfinished writes first, and make the status non-zero if that fails.

    Why: forked workers end this way, and run no exit handlers.
    """
    return original(status if shutdown.finish() else status or 1)
