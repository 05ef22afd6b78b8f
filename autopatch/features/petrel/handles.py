"""Native objects that go on using a local copy after the call that opened it, such as a video writer.

A copy is given up, and so uploaded, when the program closes its object, lets go of it, or ends.
"""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from autopatch.base import forks, shutdown
from autopatch.storage import writes


class _Held(NamedTuple):
    handle: Any
    copy: contextlib.ExitStack
    close: Callable[[Any], object] | None = None
    is_gone: Callable[[Any], bool] | None = None

    def references(self) -> int:
        return sys.getrefcount(self.handle)


_ONLY_OURS = _Held(object(), contextlib.ExitStack()).references()
_held: dict[int, _Held] = {}
_parents: list[_Held] = []


def hold(
    handle: Any,
    copy: contextlib.ExitStack,
    close: Callable[[Any], object] | None = None,
    is_gone: Callable[[Any], bool] | None = None,
) -> None:
    """Take over `copy`. Few native classes allow a weak reference, so `handle` is kept and its references counted.

    close: makes the file whole, if the program has not.
    is_gone: replaces that count, for a handle that is itself a weak reference, or is part of a cycle.
    """
    _held[id(handle)] = _Held(handle, copy.pop_all(), close, is_gone)
    writes.drafts.sweepers.add(_finish_dropped)


def release(handle: Any) -> None:
    """The program has closed it. Raises if the upload fails."""
    if held := _held.pop(id(handle), None):
        held.copy.close()


def close(handle: Any) -> None:
    """Close it at the program's wish. Raises if that or the upload fails."""
    if held := _held.pop(id(handle), None):
        with held.copy:
            if held.close:
                held.close(handle)


def finish(handle: Any) -> None:
    """Close it for the program, which is not there to hear of a failure."""
    try:
        close(handle)
    except Exception as cause:
        shutdown.fail(f"a file that was not closed could not be uploaded: {cause}")


def _finish_dropped() -> None:
    """Before each use of a bucket, which may be of such a file."""
    for held in list(_held.values()):
        if held.is_gone(held.handle) if held.is_gone else held.references() <= _ONLY_OURS:
            finish(held.handle)


def _finish_all() -> None:
    for held in list(_held.values()):
        finish(held.handle)


def _after_fork() -> None:
    """The files stay the parent's. Were the child to drop a handle, its destructor would write to them."""
    _parents.extend(_held.values())
    _held.clear()


shutdown.at_exit(_finish_all, order=-2)
forks.in_child(_after_fork)
