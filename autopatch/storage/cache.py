"""Copies of objects on this node, shared by all of a user's processes.

An entry is a sparse file of the object's size, and a map with a byte for each block that has arrived. Its name
includes the ETag, and every use starts with a request, so it cannot be stale. Whoever uses an entry holds a shared lock
on the map; whoever downloads much of it holds an exclusive lock on the data, so that the other ranks wait for that.
"""

import contextlib
import fcntl
import hashlib
import mmap
import os
import re
from collections.abc import Iterator
from functools import cache, partial

from autopatch.storage import config, download, eviction, workspace
from autopatch.storage.download import BLOCK
from autopatch.storage.objects import Object

_WORTH_WAITING_FOR = 4 * BLOCK  # smaller reads do not queue behind another process's download
_GAPS = re.compile(rb"\0+")
_SUFFIX = re.compile(r"\.\w{1,16}\Z", re.ASCII)


class Entry:
    """One version of an object. It is safe from eviction until `close`, or until nothing refers to it."""

    def __init__(self, version: Object, first_block: bytes) -> None:
        self.version = version
        stem = os.path.join(workspace.folder("objects"), _name(version))
        suffix = _SUFFIX.search(version.location.name)  # some loaders choose a format by it
        self.path = f"{stem}{eviction.DATA}{suffix[0] if suffix else ''}"
        with self._explaining():
            self._arrived = _pinned_map(stem + eviction.MAP, version.size // BLOCK + 1)
            with self._data(os.O_CREAT) as data:
                if os.fstat(data).st_size != version.size:
                    self._start_afresh(data)
                if not self._arrived[0]:
                    eviction.make_room(len(first_block))
                    written = os.pwrite(data, first_block, 0)
                    if not _boot_id():
                        os.fsync(data)
                    self._arrived[0] = written == min(BLOCK, version.size)

    def __enter__(self) -> "Entry":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        # Not closed but let go of: after Ctrl-C, threads may still be writing to it.
        if vars(self).pop("_arrived", None) is not None and self.version.size > workspace.cache_limit():
            eviction.trim()

    def has(self, wanted: range) -> bool:
        return not self._missing(wanted)

    def fetch(self, *wanted: range) -> None:
        """Make sure that these bytes are in the file; with no range, all of them."""
        wanted = wanted or (range(self.version.size),)
        size = sum(map(len, self._missing(*wanted)))
        if not size:
            return
        with self._explaining(), self._data() as data, _locked(data, size >= _WORTH_WAITING_FOR):
            if not (missing := self._missing(*wanted)):
                return
            eviction.make_room(sum(map(len, missing)))
            for each in missing:
                workspace.reserve(data, each)
            download.in_pieces(missing, partial(self._fetch_piece, mmap.mmap(data, self.version.size), self._arrived))

    def _fetch_piece(self, mapping: mmap.mmap, arrived: mmap.mmap, piece: range) -> None:
        download.read_into(self.version, piece.start, memoryview(mapping)[piece.start : piece.stop])
        if not _boot_id():
            mapping.flush(piece.start, len(piece))
        mapping.madvise(mmap.MADV_DONTNEED, piece.start, len(piece))  # the pages stay cached, and leave our footprint
        first, end = _blocks(piece)
        arrived[first:end] = b"\1" * (end - first)

    def _missing(self, *wanted: range) -> list[range]:
        size = self.version.size
        found: list[range] = []
        for each in sorted(wanted, key=lambda each: each.start):
            first, end = _blocks(range(max(each.start, found[-1].stop if found else 0), min(each.stop, size)))
            for gap in _GAPS.finditer(self._arrived[first:end]):
                start, stop = (first + gap.start()) * BLOCK, min((first + gap.end()) * BLOCK, size)
                found.append(range(found.pop().start if found and found[-1].stop == start else start, stop))
        return found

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
            raise workspace.explain_full_disk(cause, self.version.location.path) from None


def _blocks(wanted: range) -> tuple[int, int]:
    return (wanted.start // BLOCK, -(-wanted.stop // BLOCK)) if wanted else (0, 0)


@cache
def _boot_id() -> str:
    """Entries are not synced, so a power cut may leave holes in them. None is trusted after a reboot."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read()
    except OSError:
        return ""


def _name(version: Object) -> str:
    location = version.location
    identity = (_boot_id(), config.cluster_of(location).endpoint, location.bucket, location.key, *version[1:3])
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
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough: a mapping or a forked child shares the lock
