"""An object opened for reading. Only what is read is fetched, with a read-ahead that grows while reads are in order."""

import errno
import io
import operator
from typing import Any

from autopatch.base import log, workspace
from autopatch.base.originals import os
from autopatch.base.scratch import nameless_file
from autopatch.base.workspace import NO_ROOM
from autopatch.storage.cache import eviction, opening
from autopatch.storage.cache.entry import Entry, has_entry
from autopatch.storage.stores import download
from autopatch.storage.stores.download import BLOCK
from autopatch.storage.stores.protocol import Object

_MOST_AHEAD = 256 * BLOCK
_NEARLY_ALL = 0.9

# By suffix: whether the last file of more than a block was read to its end. Otherwise only its start is worth fetching.
is_read_whole: dict[str, bool] = {}


class Reader(io.RawIOBase):
    mode = "rb"

    def __init__(self, version: Object, first_block: bytes) -> None:
        self.name = version.location.path
        self._version = version
        self._first_block = first_block
        self._window: bytes | bytearray = first_block
        self._window_start = 0
        self._position = 0
        self._delivered = 0
        self._ahead = BLOCK
        self._fetched_to = len(first_block)
        self._uses_cache = True
        self._is_refused = False
        self._entry: Entry | None = None
        self._cached: io.FileIO | None = None
        self._local: io.FileIO | None = None  # after `fileno`, whose position must be the file's

    def readable(self) -> bool:
        return self._check_open()

    def seekable(self) -> bool:
        return self._check_open()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._check_open()
        if self._local:
            return self._local.seek(offset, whence)
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._version.size}
        if whence not in origins or origins[whence] + operator.index(offset) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = origins[whence] + operator.index(offset)
        return self._position

    def write(self, data: Any) -> int:
        raise io.UnsupportedOperation("File not open for writing")

    def readinto(self, buffer: Any) -> int:
        self._check_open()
        if self._local:
            return self._local.readinto(buffer) or 0
        view = memoryview(buffer).cast("B")[: max(self._version.size - self._position, 0)]
        wanted = range(self._position, self._position + len(view))
        if wanted and (self._in_memory(wanted) or not self._read_cached(wanted, view)):
            view[:] = self._read_direct(wanted)
        self._position, self._delivered = wanted.stop, self._delivered + len(wanted)
        return len(view)

    def readall(self) -> bytes:
        self._check_open()
        if self._local:
            return self._local.readall()
        wanted = range(self._position, self._version.size)
        if not wanted:
            return b""
        if not self._in_memory(wanted) and (cached := self._fetch_to_cache(wanted)):
            cached.seek(wanted.start)
            content = cached.readall()
        elif len(wanted) == len(self._first_block) == self._version.size:
            content = self._first_block
        else:
            content = bytes(self._read_direct(wanted))
        self._position, self._delivered = wanted.stop, self._delivered + len(wanted)
        return content

    def fileno(self) -> int:
        """A real descriptor needs the whole object on this node."""
        self._check_open()
        if not self._local:
            self._local = io.FileIO(descriptor_of(self._version, self._first_block))
            self._local.seek(self._position)
        return self._local.fileno()

    def close(self) -> None:
        if self._version.size > BLOCK and not self.closed:
            is_whole = bool(self._local) or self._delivered >= _NEARLY_ALL * self._version.size
            is_read_whole[self._version.location.suffix] = is_whole
        super().close()
        self._window = self._first_block = b""
        self._leave_cache()
        if self._local:
            self._local.close()

    def _check_open(self) -> bool:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        return True

    def _in_window(self, wanted: range) -> bool:
        return self._window_start <= wanted.start and wanted.stop <= self._window_start + len(self._window)

    def _in_memory(self, wanted: range) -> bool:
        """All of a small file is, once a read has gone past its first block."""
        if not self._in_window(wanted) and opening.is_small(self._version):
            self._window = self._first_block = opening.whole(self._version, self._first_block)
        return self._in_window(wanted)

    def _is_in_order(self, wanted: range) -> bool:
        return self._fetched_to - self._ahead <= wanted.start <= self._fetched_to + BLOCK

    def _with_read_ahead(self, wanted: range) -> range:
        self._ahead = min(2 * self._ahead, _MOST_AHEAD) if self._is_in_order(wanted) else BLOCK
        self._fetched_to = min(max(wanted.stop, wanted.start + self._ahead), self._version.size)
        return range(wanted.start, self._fetched_to)

    def _read_direct(self, wanted: range) -> memoryview:
        if not self._in_window(wanted):
            self._window = b""
            self._window = download.read_range(self._version, self._with_read_ahead(wanted))
            self._window_start = wanted.start
        return memoryview(self._window)[wanted.start - self._window_start : wanted.stop - self._window_start]

    def _read_cached(self, wanted: range, view: memoryview) -> bool:
        cached = self._fetch_to_cache(wanted)
        if cached:
            # With no seek, because a forked child shares the position. One system call reads 2 GB at most.
            while view:
                view = view[os.preadv(cached.fileno(), [view], wanted.stop - len(view)) or len(view) :]
        return bool(cached)

    def _fetch_to_cache(self, wanted: range) -> io.FileIO | None:
        """None if the object is to be streamed through memory: it would flush the cache, or the disk is no use."""
        can_stream = self._version.has_ranges
        if not self._uses_cache or (can_stream and self._version.size > workspace.cache_limit() // 2):
            return None
        try:
            if not self._entry:
                if can_stream and self._is_in_order(wanted) and not self._is_admitted():
                    return None
                self._entry = Entry(self._version, self._first_block)
                self._cached = io.FileIO(self._entry.path)
            if self._entry.has(wanted):
                if wanted.start <= self._fetched_to < wanted.stop:  # it goes on in order, through what others fetched
                    self._fetched_to, self._ahead = wanted.stop, min(max(self._ahead, self._delivered), _MOST_AHEAD)
            else:
                ahead = self._with_read_ahead(wanted)
                if can_stream and not self._entry.leaves_room(ahead):
                    raise workspace.full_disk(self.name)
                self._entry.fetch(ahead)
        except OSError as cause:
            if not can_stream or (self._entry and cause.errno not in NO_ROOM):
                raise
            log.warning(f"reading without the cache: {cause.strerror}")
            self._leave_cache()
        return self._cached

    def _is_admitted(self) -> bool:
        self._is_refused = self._is_refused or not is_admitted(self._version)
        return not self._is_refused

    def _leave_cache(self) -> None:
        self._uses_cache = False
        for each in (self._cached, self._entry):
            if each:
                each.close()
        self._cached = self._entry = None


def is_admitted(version: Object) -> bool:
    """Whether a large file that is read from start to end is to go through the cache."""
    return has_entry(version) or (version.size <= workspace.cache_limit() // 2 and eviction.admits(version.size))


def descriptor_of(version: Object, first_block: bytes) -> int:
    """A read-only descriptor of the whole object."""
    is_read_whole[version.location.suffix] = True
    if opening.is_small(version):
        content = opening.whole(version, first_block)
        return eviction.with_room(lambda: nameless_file(content), version.location.path)
    with Entry(version, first_block) as entry:
        entry.fetch()
        return os.open(entry.path, os.O_RDONLY)
