"""Finish writes when the process ends, and make the exit status tell of a failure."""

from __future__ import annotations

import atexit
import os

from autopatch.base import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_tasks: list[tuple[int, Callable[[], None]]] = []
_failed_in: int | None = None  # a process id, so that a forked child does not inherit the failure


def at_exit(task: Callable[[], None], *, order: int = 0) -> None:
    """Run `task` after the program's own exit handlers, lowest `order` first. If it raises, the process fails."""
    _tasks.append((order, task))


def fail(message: str) -> None:
    """Report an error that has no caller to raise to. The process goes on, and ends with a non-zero status."""
    global _failed_in
    _failed_in = os.getpid()
    log.error(message)


def finish() -> bool:
    """Run the exit tasks. False if anything has failed in this process."""
    for _, task in sorted(_tasks, key=lambda entry: entry[0]):
        try:
            task()
        except BaseException as error:  # Ctrl-C during one task must not skip the others
            fail(f"at exit: {type(error).__name__}: {error}")
    return _failed_in != os.getpid()


def _finish_and_set_status() -> None:
    if finish():
        return
    # Python ignores what an exit handler raises. `os._exit` here would lose the buffers of the program's own open
    # files, so the C library is asked to call `_exit(1)` once the interpreter has shut down.
    try:
        import ctypes

        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(1), None)
    except (ImportError, OSError, AttributeError):
        os._exit(1)


# Handlers run last-in first-out, and this module is imported before the program starts.
atexit.register(_finish_and_set_status)
