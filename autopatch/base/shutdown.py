"""Finish writes when the process ends, and make the exit status tell of a failure."""

import atexit
import os
from os import getpid  # `fail` may be called after the interpreter has emptied `os`

from autopatch.base import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_tasks: "dict[Callable[[], None], int]" = {}  # with the order
_failed_in: int | None = None  # a process id, so that a forked child does not inherit the failure
_set_status: "Callable[[], object] | None" = None
is_over = False  # the tasks have run, and only finalizers are left


def at_exit(task: "Callable[[], None]", *, order: int = 0) -> None:
    """Run `task` after the program's own exit handlers, lowest `order` first. If it raises, the process fails."""
    _tasks[task] = order


def cancel(task: "Callable[[], None]") -> None:
    _tasks.pop(task, None)


def fail(message: str) -> None:
    """Report an error that has no caller to raise to. The process goes on, and ends with a non-zero status."""
    global _failed_in
    _failed_in = getpid()
    log.error(message)
    if is_over:
        status_setter()()


def finish() -> bool:
    """Run the exit tasks. False if anything has failed in this process."""
    for task in sorted(_tasks, key=_tasks.__getitem__):
        try:
            task()
        except BaseException as error:  # Ctrl-C during one task must not skip the others
            fail(f"at exit: {type(error).__name__}: {error}")
    return _failed_in != getpid()


def status_setter() -> "Callable[[], object]":
    """A task that leaves work to finalizers calls this ahead, because they can import nothing.

    Python ignores what an exit handler raises. `os._exit` would lose the buffers of the program's own open files, so
    the C library is asked to call `_exit(1)` once the interpreter has shut down.
    """
    global _set_status
    if not _set_status:
        try:
            import ctypes

            libc = ctypes.CDLL(None)
            register, arguments = libc["__cxa_atexit"], (libc["_exit"], ctypes.c_void_p(1), None)
            _set_status = lambda: register(*arguments)  # noqa: E731
        except (ImportError, OSError, AttributeError):
            _set_status = lambda: os._exit(1)  # noqa: E731
    return _set_status


def _finish_and_set_status() -> None:
    global is_over
    if not finish():
        status_setter()()
    is_over = True


# Handlers run last-in first-out, and a feature that writes imports this module before the program starts.
atexit.register(_finish_and_set_status)
