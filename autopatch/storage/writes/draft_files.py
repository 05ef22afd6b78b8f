"""The file objects through which a program writes to a draft."""

import contextlib
import io
import sys
from typing import Any

from autopatch.base import shutdown
from autopatch.base.originals import os
from autopatch.storage.writes.damage import REFUSED
from autopatch.storage.writes.draft import Draft
from autopatch.storage.writes.finalizers import ClosedLast


class _UnlessTooLate:
    """Python ends by emptying its modules, `contextlib` among them, while finalizers still write."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, cause: Any, trace: Any) -> bool:
        if cause and sys.is_finalizing():
            self._draft.report_late_write()
        return sys.is_finalizing()


def send_late_write(draft: Draft) -> None:
    """After a finalizer has written to a bare descriptor."""
    draft.is_written_late = True
    with _UnlessTooLate(draft):
        draft.flushed(draft.spool.stamp().size)


class DraftFile(ClosedLast, io.FileIO):
    is_dropped = False

    def __init__(self, draft: Draft, descriptor: int, mode: str, closefd: bool) -> None:
        self.draft = draft
        super().__init__(descriptor, mode, closefd)

    def write(self, data: Any) -> int:
        """All or an error: no program expects a short write to a bucket."""
        self.draft.is_written_late |= shutdown.is_over
        write = super().write
        try:
            count = write(data)
        except OSError:
            count = 0
        if count == memoryview(data).nbytes:
            return count
        return self.draft.damage.write_rest(data, count, lambda rest, _: write(rest))

    def fileno(self) -> int:
        self.draft.damage.is_exposed = True
        return super().fileno()

    def flush(self) -> None:
        super().flush()
        with _UnlessTooLate(self.draft):
            self.draft.flushed(os.fstat(super().fileno()).st_size)

    def truncate(self, size: int | None = None) -> int:
        self.draft.before_truncating(self.tell() if size is None else size)
        return super().truncate(size)

    def close(self) -> None:
        if self.closed or not self.closefd:
            super().close()
            return
        unattended = self.is_dropped or self._finalizing  # type: ignore[attr-defined]
        with _UnlessTooLate(self.draft), self.draft.closing(super().fileno(), unattended=unattended):
            super().close()

    def _dealloc_warn(self, source: object) -> None:
        """How a buffer says that the garbage collector is closing it, which discards any exception."""
        self.is_dropped = True
        super()._dealloc_warn(source)  # type: ignore[misc]


class _Buffered(ClosedLast):
    raw: Any

    def flush(self) -> None:
        super().flush()  # type: ignore[misc]
        self.raw.flush()

    def __exit__(self, kind: Any, cause: Any, trace: Any) -> None:
        """Native code that writes through the descriptor is the one to hear of a full disk."""
        if isinstance(cause, OSError) and cause.errno in REFUSED and not self.raw.closed:
            with contextlib.suppress(OSError):
                self.flush()
            self.raw.draft.damage.note_gap()
        super().__exit__(kind, cause, trace)  # type: ignore[misc]


class DraftWriter(_Buffered, io.BufferedWriter):
    pass


class DraftRandom(_Buffered, io.BufferedRandom):
    pass
