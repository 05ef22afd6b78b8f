"""Whether a file in the spool is only half of what the program meant, and so must not replace an object."""

import contextlib
import errno
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from autopatch.base import log, shutdown, workspace
from autopatch.base.scratch import is_disk_full
from autopatch.base.workspace import NO_ROOM
from autopatch.storage.cache import eviction
from autopatch.storage.errors import with_note
from autopatch.storage.writes import finalizers
from autopatch.storage.writes.spool import GAP, Spool

_Result = TypeVar("_Result")
REFUSED = (*NO_ROOM, errno.EFBIG)


class Damage:
    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.is_exposed = False  # native code or another process has a descriptor, so we do not see its failures
        self.is_streaming = False  # a log whose beginning the bucket has already
        self.has_gap = False  # the disk has refused some of its bytes
        self._failed_at: int | None = None  # its size when the program was told of a failure

    def write_rest(self, data: Any, done: int, write: Callable[[memoryview, int], int]) -> int:
        """After a write that failed or fell short: make room, and write the rest or raise. `write` is told `done`."""
        whole = memoryview(data).cast("B")
        while done < len(whole):
            done += self.write_with_room(partial(write, whole[done:], done))
        return done

    def write_with_room(self, write: Callable[[], _Result]) -> _Result:
        try:
            return eviction.with_room(write, self.spool.location.path)
        except OSError as cause:
            if cause.errno in (*REFUSED, errno.EIO):
                self.note_gap()
                if finalizers.would_discard_an_exception():
                    shutdown.fail(f"a file could not be written: {cause}")
            raise

    def note_gap(self) -> None:
        """The disk has refused bytes. Whatever the program writes next, such as a trailer, does not mend that."""
        if not self._only_adds():
            self.has_gap = True
            self._note_size()
            self.spool.mark(GAP)
            log.warning(f"{self.spool.location.url} stays as it was, because a write to it has failed")

    def note_failed_save(self) -> None:
        """The file is not sent, unless the program goes on to write more."""
        if not self.spool.state.log:
            self._note_size()

    def forget(self) -> None:
        """The program starts the file afresh."""
        if self.has_gap:
            self.spool.mark(GAP, False)
        self._failed_at, self.has_gap = None, False

    def is_given_up(self) -> bool:
        """The program has written nothing since it was told of a failure, so there is nothing more to say."""
        return self._failed_at is not None and self._failed_at == self.spool.stamp().size

    def is_possible(self) -> bool:
        return self.has_gap or self.is_given_up() or (self.is_exposed and is_disk_full())

    def check(self) -> None:
        """Before the file is sent."""
        if not self.is_possible():
            return
        path = self.spool.location.path
        if self._only_adds():
            log.warning(str(with_note(workspace.full_disk(path), "lines may be missing")))
            return
        self.has_gap = True
        raise with_note(workspace.full_disk(path), "the file may be cut short, so it is not sent")

    def set_aside(self, cause: OSError) -> OSError:
        """For a file that could not be sent. Returns the error to report."""
        if not self.has_gap:
            return self.spool.keep(cause)
        if is_disk_full():  # half a file is not worth a full disk
            self.spool.discard()
            eviction.clear()
            return cause
        self.spool.mark(GAP, False)  # the program may have made up for the failure, so the user is to judge
        self.spool.update_if_room(log=False)  # or `recover` would let it replace a whole object
        return self.spool.keep(cause, whole=False)

    def _only_adds(self) -> bool:
        """Then what was written before a failure is worth sending, and replaces nothing whole."""
        return self.spool.state.appends or self.is_streaming

    def _note_size(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._failed_at = self.spool.stamp().size
