"""Keep pyarrow's threads from aborting the process as it ends.

They release a Python file system's objects a moment after a read has returned. If that moment falls into the
interpreter's shutdown, the process dies of SIGABRT.
"""

import atexit
import contextlib
import functools
import sys
import threading
import time
from pathlib import Path

_STEP = 0.02
_PATIENCE = 5


@functools.cache
def wait_for_threads_at_exit() -> None:
    atexit.register(_wait)


def _wait() -> None:
    deadline = time.monotonic() + _PATIENCE
    quiet_steps = 0
    while quiet_steps < 2 and time.monotonic() < deadline:
        time.sleep(_STEP)  # gives them the interpreter's lock
        quiet_steps = 0 if _native_threads_are_busy() else quiet_steps + 1


def _native_threads_are_busy() -> bool:
    """Whether a thread that Python did not start is inside a Python call, or is ready to run."""
    own = [each for each in threading.enumerate() if not isinstance(each, threading._DummyThread)]
    if sys._current_frames().keys() - {each.ident for each in own}:
        return True
    own_tasks = {str(each.native_id) for each in own} | {str(threading.get_native_id())}  # a fork changes it
    for status in Path("/proc/self/task").glob("*/stat"):
        with contextlib.suppress(OSError):  # the thread has just ended
            if status.parent.name not in own_tasks and status.read_text().rpartition(") ")[2].startswith("R"):
                return True
    return False
