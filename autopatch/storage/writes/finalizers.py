"""Files that the program never closes are closed by finalizers, which run in any order and discard any exception."""

import gc
import io
import sys
import threading
import weakref
from collections import deque
from types import FrameType
from typing import Any

_collected: deque["ClosedLast"] = deque()


class ClosedLast:
    """The collector finalizes a cycle in any order, so it could close a file before the buffer or archive around it.

    These files stay open until it has finalized everything else.
    """

    def __init__(self, *args: Any) -> None:
        # The collector clears such a reference before it calls `__del__`, and a count that reaches zero afterwards.
        self._reference = weakref.ref(self, id)
        super().__init__(*args)

    def __del__(self) -> None:
        if self._reference() is not None or sys.is_finalizing():  # by then all was flushed, and no callback runs
            self.finalize()
            return
        if isinstance(self, io.RawIOBase):
            _collected.append(self)
        else:  # a buffer goes before its raw file
            _collected.appendleft(self)
        if _close_collected not in gc.callbacks:
            gc.callbacks.append(_close_collected)

    def finalize(self) -> None:
        super().__del__()  # type: ignore[misc]


def _close_collected(phase: str, info: object) -> None:
    gc.callbacks.remove(_close_collected)  # if it stayed, it would slow every collection and swallow a Ctrl-C in it
    while _collected:
        _collected.popleft().finalize()


def would_discard_an_exception() -> bool:
    """At exit, or under a finalizer, such as that of a `GzipFile` that was never closed."""
    frame: FrameType | None = sys._getframe()
    while frame:
        name = frame.f_code.co_name
        file = frame.f_locals.get("self") if name in ("close", "write") else None
        # `io` marks a file that it closes for want of references, and a buffer passes that on to our raw file.
        marks = ("_finalizing", "is_dropped") if isinstance(file, io.IOBase) else ()
        if name == "__del__" or any(getattr(file, mark, False) for mark in marks):
            return True
        frame = frame.f_back
    return not threading.main_thread().is_alive()
