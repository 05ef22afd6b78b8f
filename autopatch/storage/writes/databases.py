"""How to take the committed state of a database from its file, while it is open or after its writers were killed."""

import contextlib
import errno
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from autopatch.base.originals import open, os
from autopatch.base.scratch import scratch_folder


class Snapshot(NamedTuple):
    """The first `size` bytes of a file. They count only if it `is_intact` after they have been read."""

    path: str
    size: int
    is_intact: Callable[[], bool] = lambda: True


class Engine(Protocol):
    name: str  # part of the spool's format

    def revision(self, path: str) -> str:
        """Changes with every commit. Empty if it cannot be told."""

    def snapshot(self, path: str, *, is_in_use: bool) -> contextlib.AbstractContextManager[Snapshot | None]:
        """None while a transaction keeps readers out."""


class Lmdb:
    """A commit writes unused pages, and then one of the two meta pages. So the file is always sound."""

    name = "lmdb"
    _MAGIC = struct.pack("=I", 0xBEEFC0DE)
    _META = struct.Struct("=24xI92xQQ")  # from the magic number on: page size, last page, transaction
    _LONGEST_PAGE_HEADER = 24

    def revision(self, path: str) -> str:
        return str(self._last_commit(path)[0])

    @contextlib.contextmanager
    def snapshot(self, path: str, *, is_in_use: bool) -> Iterator[Snapshot]:
        """Only the pages in use: with `writemap` the file is as long as the map, often a terabyte."""
        _, size = commit = self._last_commit(path)
        yield Snapshot(path, size, lambda: self._last_commit(path) == commit)

    def _last_commit(self, path: str) -> tuple[int, int]:
        """Its number, and how much of the file it needs."""
        with open(path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            start = file.read(self._LONGEST_PAGE_HEADER + len(self._MAGIC)).find(self._MAGIC)
            try:
                first = self._META.unpack(os.pread(file.fileno(), self._META.size, max(start, 0)))
                second = self._META.unpack(os.pread(file.fileno(), self._META.size, max(start, 0) + first[0]))
            except struct.error:
                start = -1
        if start < 0:  # LMDB has not made it yet, or will refuse it
            return -1, size
        page_size, last_page, transaction = max(first, second, key=lambda meta: meta[2])
        return transaction, min(size, (last_page + 1) * page_size)


class Sqlite:
    """Only SQLite opens a file that is in use: closing any descriptor of it would drop this process's locks."""

    name = "sqlite"

    def __init__(self) -> None:
        import sqlite3

        self._sqlite = sqlite3

    def revision(self, path: str) -> str:
        if not self._settle(path):
            return ""
        status = os.stat(path)
        return f"{status.st_size}:{status.st_mtime_ns}"

    @contextlib.contextmanager
    def snapshot(self, path: str, *, is_in_use: bool) -> Iterator[Snapshot | None]:
        if not is_in_use and self._settle(path):
            yield Snapshot(path, os.path.getsize(path))
            return
        with scratch_folder() as scratch:
            copy = os.path.join(scratch, "data")
            yield Snapshot(copy, os.path.getsize(copy)) if self._back_up(path, copy) else None

    def _settle(self, path: str) -> bool:
        """Roll back a dead writer's journal, and move commits out of the WAL. False if the file still lacks some."""
        if not any(_size(path + suffix) for suffix in ("-journal", "-wal")):
            return True
        with self._unless_locked(), contextlib.closing(self._sqlite.Connection(path, timeout=0)) as connection:
            connection.execute("PRAGMA schema_version").fetchall()
            is_busy, frames, moved = connection.execute("PRAGMA wal_checkpoint").fetchone()
            return not is_busy and frames == moved
        return False

    def _back_up(self, path: str, copy: str) -> bool:
        with (
            self._unless_locked(),
            contextlib.closing(self._sqlite.Connection(path, timeout=1)) as source,
            contextlib.closing(self._sqlite.Connection(copy)) as target,
        ):
            source.execute("BEGIN")  # takes the lock here, because `backup` would wait for it for ever
            source.execute("PRAGMA schema_version").fetchall()
            target.execute("PRAGMA synchronous = OFF")
            source.backup(target)
            return True
        return False

    @contextlib.contextmanager
    def _unless_locked(self) -> Iterator[None]:
        try:
            yield
        except self._sqlite.Error as cause:
            if "locked" not in str(cause):  # Python 3.10 gives no error code
                raise OSError(errno.EIO, f"SQLite cannot read the local copy: {cause}") from None


def _size(path: str) -> int:
    with contextlib.suppress(FileNotFoundError):
        return os.path.getsize(path)
    return 0


ENGINES: dict[str, Callable[[], Engine]] = {Lmdb.name: Lmdb, Sqlite.name: Sqlite}
