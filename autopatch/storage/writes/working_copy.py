"""A draft that native code opens by its path, and edits in place for as long as it likes."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from autopatch.base import shutdown
from autopatch.base.originals import os
from autopatch.storage.inodes import open_inodes
from autopatch.storage.location import Location
from autopatch.storage.writes.damage import REFUSED
from autopatch.storage.writes.draft import Draft


class Library(NamedTuple):
    """Each acts on all that the library has open of one local path."""

    flush: Callable[[str], object]
    close: Callable[[str], object]


class WorkingCopy(Draft):
    """For a format without transactions, such as HDF5, which is sound only once the library has closed it.

    It counts as open while this process has any descriptor of it, so it does not matter how the library lets go.
    """

    is_native = True

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self.path = self.spool.data
        self.damage.is_exposed = True
        self._may_be_mapped = True  # so the bytes are compared: opening for writing is enough to change the time
        self._library: Library | None = None  # once one has opened it

    @property
    def is_new(self) -> bool:
        """The path holds an empty file, which the library must be told to create afresh."""
        return not self._library and not self.spool.state.sent

    @contextlib.contextmanager
    def opening(self, library: Library) -> Iterator[None]:
        try:
            yield
            self._library = library
        finally:
            if not self._library:
                self.abandon()

    @contextlib.contextmanager
    def closing_natively(self) -> Iterator[None]:
        """Around the library's `close`, which writes the last bytes."""
        with self.closing(-1):
            if any(map(self._is_refused_write, (sys.exc_info()[1], getattr(sys, "last_value", None)))):
                self.damage.note_gap()
            try:
                yield
            except Exception:
                self.damage.note_gap()
                raise

    def note_dropped(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """The last reference to one of the library's objects has gone."""
        if not is_finalizing():  # by then it has been closed and sent, and modules are being emptied
            with self.closing(-1, unattended=True):
                pass

    def finish_if_dropped(self) -> None:
        """A dataset may have kept the file open after the object whose end we hear of."""
        if self._is_ours() and not self._is_open():
            with self._lock:
                self._after_close(unattended=True)

    def send(self) -> None:
        """While it is open, only because this process reads or renames it."""
        if self._library and self._is_ours() and not self.done and self._is_open():
            self._library.flush(self.path)
        super().send()

    def finish_at_exit(self) -> None:
        if self._library and self._is_ours() and not self.done:
            try:
                self._library.close(self.path)
            except Exception as cause:
                shutdown.fail(f"at exit, {self.spool.location.url} could not be written: {cause}")
            super().finish_at_exit()

    def _is_refused_write(self, cause: BaseException | None) -> bool:
        """Of the error that is ending a block, or the program. HDF5 closes the file as if nothing had happened."""
        return self.path in (text := str(cause)) and any(os.strerror(number) in text for number in REFUSED)

    def _is_open(self) -> bool:
        return not self._library or self.inode in open_inodes()

    def _after_close(self, unattended: bool) -> None:
        if not self._is_open():
            super()._after_close(unattended)
