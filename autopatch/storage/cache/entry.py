"""Copies of large objects on this node, shared by all of a user's processes.

An entry is a sparse file of the object's size, and a map with a byte for each block that has arrived. Its name
includes the ETag, so it is that version and no other. Whoever uses an entry holds a shared lock on the map;
whoever downloads much of it holds an exclusive lock on the data, so that the other ranks wait for that.
"""

import contextlib
import errno
import hashlib
import mmap
import re
import weakref
from collections.abc import Iterator

from autopatch.base import workspace
from autopatch.base.originals import fcntl, os
from autopatch.base.workspace import NO_ROOM
from autopatch.storage.cache import eviction
from autopatch.storage.errors import without_traceback
from autopatch.storage.processes import boot_id
from autopatch.storage.progress import Progress
from autopatch.storage.stores import download, server_of
from autopatch.storage.stores.download import BLOCK
from autopatch.storage.stores.protocol import Object

_WORTH_WAITING_FOR = 4 * BLOCK  # smaller reads do not queue behind another process's download
_GAPS = re.compile(rb"\0+")


class Entry:
    """One version of an object. It is safe from eviction until `close`, or until nothing refers to it."""

    def __init__(self, version: Object, first_block: bytes) -> None:
        """`first_block` may be longer than a block."""
        self.version = version
        self._lacked_room = False
        stem = os.path.join(workspace.folder("objects"), _name(version))
        self.path = stem + eviction.DATA + version.location.suffix  # some loaders choose a format by it
        with self._explaining():
            self._arrived = _pinned_map(stem + eviction.MAP, version.size // BLOCK + 1)
            with self._data(os.O_CREAT) as data:
                if os.fstat(data).st_size != version.size:
                    self._start_afresh(data)
                if not self._arrived[0]:
                    eviction.make_room(len(first_block))
                    written = os.pwrite(data, first_block, 0)
                    if not boot_id():
                        os.fsync(data)
                    blocks = len(self._arrived) if written == version.size else written // BLOCK
                    self._arrived[:blocks] = b"\1" * blocks

    def __enter__(self) -> "Entry":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        # Not closed but let go of: after Ctrl-C, threads may still be writing to it.
        if vars(self).pop("_arrived", None) is None:
            return
        if self._lacked_room or self.version.size > min(workspace.cache_limit(), workspace.free_bytes(self.path)):
            eviction.trim()

    def has(self, wanted: range) -> bool:
        return not self._missing(wanted)

    def fetch(self, *wanted: range, threads: int = download.THREADS) -> None:
        """Make sure that these bytes are in the file; with no range, all of them."""
        wants_all = not wanted  # so whatever another process is fetching is worth waiting for
        wanted = wanted or (range(self.version.size),)
        size = sum(map(len, self._missing(*wanted)))
        if not size:
            return
        with self._explaining(), self._data() as data, _locked(data, wants_all or size >= _WORTH_WAITING_FOR):
            if not (missing := self._missing(*wanted)):
                return
            size = sum(map(len, missing))
            eviction.make_room(size)
            if size > workspace.free_bytes(self.path):  # trying would fill the disk for everybody
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            with contextlib.closing(Progress("reading", self.version.location, size)) as progress:
                number = _Filler(self.version, self.path, self._arrived, progress).fill(missing, threads)
            if number:
                raise OSError(number, os.strerror(number), self.path)

    def leaves_room(self, wanted: range) -> bool:
        """Whether as much of the disk as this entry takes would stay free, after fetching these bytes."""
        size = sum(map(len, self._missing(wanted)))
        eviction.make_room(size)
        return os.stat(self.path).st_blocks * 512 + size <= workspace.free_bytes(self.path) - size

    def _missing(self, *wanted: range) -> list[range]:
        size = self.version.size
        found: list[range] = []
        for each in sorted(wanted, key=lambda each: each.start):
            first, end = _blocks(range(max(each.start, found[-1].stop if found else 0), min(each.stop, size)))
            for gap in _GAPS.finditer(self._arrived[first:end]):
                start, stop = (first + gap.start()) * BLOCK, min((first + gap.end()) * BLOCK, size)
                found.append(range(found.pop().start if found and found[-1].stop == start else start, stop))
        return [range(size)] if found and not self.version.has_ranges else found

    def _start_afresh(self, data: int) -> None:
        """The file is new, so whatever the map says was about one that has been deleted."""
        with _locked(data):
            if os.fstat(data).st_size != self.version.size:
                self._arrived[:] = bytes(len(self._arrived))
                os.ftruncate(data, self.version.size)

    @contextlib.contextmanager
    def _data(self, flags: int = 0) -> Iterator[int]:
        descriptor = os.open(self.path, os.O_RDWR | flags, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as cause:
            if cause.errno not in NO_ROOM:
                raise
            self._lacked_room = True
            raise workspace.explain_full_disk(without_traceback(cause), self.version.location.path) from None


class _DiskError(Exception):
    """Ends a request without the retries that an `OSError` would get."""


class _Filler:
    """Holds its own descriptor for as long as any thread needs it: after Ctrl-C, longer than the caller does."""

    def __init__(self, version: Object, path: str, arrived: mmap.mmap, progress: Progress) -> None:
        self._version, self._arrived, self._progress = version, arrived, progress
        self._data = os.open(path, os.O_WRONLY)
        weakref.finalize(self, os.close, self._data).atexit = False
        self._errno: int | None = None

    def fill(self, missing: list[range], threads: int) -> int | None:
        """Returns the disk's errno, if any. By then no thread or traceback holds the file, so it can be evicted."""
        if self._version.has_ranges:
            download.in_pieces(missing, self._fetch, threads)
        else:
            self._fetch(range(self._version.size))
        return self._errno

    def _fetch(self, piece: range) -> None:
        if self._errno:
            return
        try:
            download.read_piece(self._version, piece, self._write)
        except _DiskError:
            return
        if not boot_id():
            os.fsync(self._data)
        first, end = _blocks(piece)
        self._arrived[first:end] = b"\1" * (end - first)
        if self._version.has_ranges:
            self._progress.add(len(piece))

    def _write(self, offset: int, chunk: memoryview) -> None:
        """This costs less than half of what faulting in the pages of a mapping does."""
        if not self._version.has_ranges:  # its one piece would move the bar only at the end
            self._progress.add(len(chunk))
        try:
            while chunk:
                count = os.pwrite(self._data, chunk, offset)
                offset, chunk = offset + count, chunk[count:]
        except OSError as cause:
            self._errno = cause.errno or errno.EIO
            raise _DiskError from None


def has_entry(version: Object) -> bool:
    return os.path.exists(os.path.join(workspace.folder("objects"), _name(version) + eviction.MAP))


def _blocks(wanted: range) -> tuple[int, int]:
    return (wanted.start // BLOCK, -(-wanted.stop // BLOCK)) if wanted else (0, 0)


def _name(version: Object) -> str:
    """Entries are not synced, so a power cut may leave holes in them. None is trusted after a reboot."""
    location, endpoint = version.location, server_of(version.location).endpoint
    identity = (boot_id(), endpoint, location.bucket, location.key, version.size, version.etag)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:40]


def _pinned_map(path: str, length: int) -> mmap.mmap:
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)  # the mapping keeps the lock
            if os.fstat(descriptor).st_nlink:  # else it was evicted while we waited
                workspace.reserve(descriptor, range(length))
                os.utime(descriptor)  # the time of last use
                return mmap.mmap(descriptor, length)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _locked(descriptor: int, wanted: bool = True) -> Iterator[None]:
    if wanted:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough: a forked child shares the lock
