"""Write an object from a stream, in bounded memory. It appears whole at `commit`, or not at all."""

import contextlib
import copy
import errno
import io
import mmap
import threading
import time
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any

from autopatch.base import workspace
from autopatch.base.originals import os
from autopatch.base.scratch import nameless_file
from autopatch.storage import changes
from autopatch.storage.cache import eviction
from autopatch.storage.errors import error, means_changed
from autopatch.storage.location import Location
from autopatch.storage.progress import Progress
from autopatch.storage.stores import download, objects, server_of, store_of
from autopatch.storage.stores.protocol import Attributes, Multipart, Object, Written, mtime_attribute
from autopatch.storage.workers import Workers
from autopatch.storage.writes import trials, upload_notes

MIB = 2**20
PART = 8 * MIB
_MEMORY = 240 * MIB
_SETTLE_SECONDS = 2
_FEWEST_BUFFERS = 4
_COPY_PART = 1024 * MIB
_COPY_THREADS = 8
_DOWNLOAD_STEP = 8 * PART
_PARTS_OF_ONE_SIZE = 1000
# Who wrote the object, and how many bytes each has appended: this tells a writer whose answer was lost that it won.
_WRITERS = "meta:autopatch-writers"
MOST_WRITERS = 40  # all metadata must fit in 2 KB
TOO_MANY_PARTS = "too many parts"  # a kind of error


def part_size(number: int) -> int:
    """Where the total is not known in advance, parts double after every thousand: 10,000 of them hold 8 TB."""
    return PART << ((number - 1) // _PARTS_OF_ONE_SIZE)


def equal_part_size(total: int) -> int:
    """The size that doubling parts would come to."""
    size = PART
    while (2 * size - PART) * _PARTS_OF_ONE_SIZE < total:
        size *= 2
    return size


def new_writer_id() -> str:
    return os.urandom(6).hex()


def writers_of(version: Object) -> dict[str, int]:
    entries = (each.partition(":") for each in version.attributes.get(_WRITERS, "").split(","))
    return {writer: int(count) for writer, _, count in entries if count.isdecimal()}


class Upload(io.RawIOBase):
    """A write-only file. Closing it without `commit` throws it away.

    expect: the ETag that the object must still have, or ABSENT. Otherwise `commit` raises ESTALE.
    writers: who has written the object, with this writer last.
    size: about how much will be written, if that is known. Parts are then of one size, which every server takes.
    in_one_piece: the exact size, if it is to go in one request. It is then gathered in a file.
    """

    def __init__(
        self,
        location: Location,
        *,
        mtime_ns: int | None = None,
        expect: str | None = None,
        attributes: Attributes | None = None,
        writers: Mapping[str, int] | None = None,
        size: int | None = None,
        in_one_piece: int | None = None,
    ) -> None:
        self.location = location
        self.failure: BaseException | None = None  # for callers whose native code hides what `write` raised
        self.version_id = ""  # of the new object, if the bucket keeps versions
        self._writers = list((writers or {new_writer_id(): 0}).items())[-MOST_WRITERS:]
        self._attributes = {
            **(attributes or {}),
            **mtime_attribute(time.time_ns() if mtime_ns is None else mtime_ns),
            _WRITERS: ",".join(f"{writer}:{count}" for writer, count in self._writers),
        }
        self._expect = expect
        self._pid = os.getpid()
        self._multipart: Multipart | None = None
        self._starting = threading.Lock()
        self._start_failure: OSError | None = None
        self._note: upload_notes.Note | None = None  # until the upload is complete or aborted
        self._receipts: list[str] = []  # one for each part; empty until it has arrived
        self._progress = Progress("writing", location)
        self._workers = Workers()
        self._spare: deque[Any] = deque()
        self._buffer: Any = bytearray()  # grows for the first part, so that a small object needs little memory
        self._equal_parts = in_one_piece or (None if size is None else equal_part_size(size))
        if in_one_piece:
            self._buffer = eviction.with_room(lambda: _file_backed_buffer(in_one_piece), location.path)
        self._filled = 0
        self._position = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Only onwards, over zeros."""
        gap = offset if whence else offset - self._position
        if gap < 0:
            raise io.UnsupportedOperation("an upload cannot go back")
        for start in range(0, gap, MIB):
            self.write(bytes(min(MIB, gap - start)))
        return self._position

    def write(self, data: Any) -> int:
        if self.failure:
            raise self.failure
        rest = memoryview(data).cast("B")
        count = len(rest)
        try:
            while rest:
                room = self._part_size() - self._filled
                if not room:
                    self._send_part()
                    self._next_buffer()
                    continue
                piece, rest = rest[:room], rest[room:]
                if self._filled == len(self._buffer):
                    self._buffer += piece
                else:
                    memoryview(self._buffer)[self._filled : self._filled + len(piece)] = piece
                self._filled += len(piece)
        except BaseException as cause:
            self.failure = cause
            raise
        self._position += count
        return count

    def write_from(self, descriptor: int, wanted: range) -> None:
        for start in range(wanted.start, wanted.stop, MIB):
            self.write(os.pread(descriptor, min(MIB, wanted.stop - start), start))

    def begin_with(self, version: Object, then: int = 0) -> None:
        """Have the server copy an object of its own, of 5 MiB or more. `then` bytes will be written after it."""
        step = -(-version.size // -(-version.size // _COPY_PART))
        copied = version.size
        if then and (step < copied or then > PART) and not trials.takes_unequal_parts(self.location):
            step = self._equal_parts = equal_part_size(version.size + then)
            copied -= copied % step
        self._started(copies=True)
        for start in range(0, copied, step):
            self._workers.wait(until_running=_COPY_THREADS - 1)
            piece = range(start, min(start + step, copied))
            self._workers.submit(partial(self._copy_part, self._new_part(), version, piece))
        self._position = copied
        self.write_object(version, copied)

    def write_object(self, version: Object, start: int = 0) -> None:
        """Through this node."""
        for at in range(start, version.size, _DOWNLOAD_STEP):
            self.write(download.read_range(version, range(at, min(at + _DOWNLOAD_STEP, version.size))))

    def commit(self) -> str:
        """Returns the new ETag, or nothing if the server does not say."""
        if self.failure:
            raise self.failure
        try:
            with changes.writing(self.location):
                written = self._complete() if self._receipts else self._put_whole()
            etag, self.version_id = written
        except OSError as cause:
            # A retry fails like this when the first try had worked and only its answer was lost.
            present = objects.head(self.location) if means_changed(cause) or cause.errno == errno.ECANCELED else None
            if not present or self._writers[-1] not in writers_of(present).items():
                if cause.errno == errno.ENOENT and self._expect:
                    raise error(errno.ESTALE, self.location, "the object has been deleted") from None
                raise
            etag = present.etag
        if self._note:
            self._note.delete()
        self._note = None
        self.close()
        return etag

    def close(self) -> None:
        super().close()
        self._workers.stop()
        self._progress.close()
        self._spare.clear()
        self._buffer = bytearray()
        self.failure = None  # its traceback holds this object, and the program's frames
        if self._pid == os.getpid():
            self._workers.settle(_SETTLE_SECONDS)  # a part that arrives after the abort would stay on the server
            self._give_up()

    def _give_up(self) -> None:
        note, self._note = self._note, None
        if note:
            note.give_up()

    def _part_size(self) -> int:
        """Of the one that is being filled."""
        size = self._equal_parts or part_size(len(self._receipts) + 1)
        if not self._equal_parts and size > PART and not trials.takes_unequal_parts(self.location):
            size = self._equal_parts = PART
        return size

    def _put_whole(self) -> Written:
        body = memoryview(self._buffer)[: self._filled]
        return store_of(self.location).put(self.location, body, self._attributes, self._expect)

    def _new_part(self) -> int:
        """Its number."""
        if len(self._receipts) >= server_of(self.location).capabilities.most_parts:
            raise error(errno.EFBIG, self.location, kind=TOO_MANY_PARTS)
        self._receipts.append("")
        return len(self._receipts)

    def _started(self, *, copies: bool = False) -> Multipart:
        """The first part's thread starts the upload, so that the caller can fill the next parts meanwhile."""
        with self._starting:
            if self._start_failure:
                raise copy.copy(self._start_failure)
            if not self._multipart:
                try:
                    self._multipart, self._note = upload_notes.start(self.location, self._attributes, copies=copies)
                except OSError as cause:
                    self._start_failure = copy.copy(cause)
                    raise
                if self.closed:
                    self._give_up()
            return self._multipart

    def _send_part(self) -> None:
        self._workers.submit(partial(self._put_part, self._new_part(), self._buffer, self._filled))
        self._buffer, self._filled = bytearray(), 0

    def _next_buffer(self) -> None:
        size = self._part_size()
        self._workers.wait(until_running=max(_MEMORY // size, _FEWEST_BUFFERS) - 1)
        with contextlib.suppress(IndexError):
            while len(self._buffer) != size:
                self._buffer = self._spare.pop()
            return
        self._buffer = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with contextlib.suppress(AttributeError, OSError):  # small pages cost a fifth of a save's CPU time to fault in
            self._buffer.madvise(mmap.MADV_HUGEPAGE)

    def _put_part(self, number: int, buffer: Any, length: int) -> None:
        self._receipts[number - 1] = self._started().put_part(number, memoryview(buffer)[:length])
        self._spare.append(buffer)
        self._progress.add(length)

    def _copy_part(self, number: int, version: Object, piece: range) -> None:
        self._receipts[number - 1] = self._started().copy_part(number, version, piece)

    def _complete(self) -> Written:
        if self._filled:
            self._send_part()
        self._workers.wait()
        return self._started().complete(self._receipts, self._position, self._expect)


def size_for_one_piece(location: Location, size: int) -> int | None:
    """For an upload with a condition, which some servers check only if it comes in one request."""
    if size <= PART:
        return None
    store_of(location).try_conditions(location)
    can = server_of(location).capabilities
    if can.conditional_replace is False or trials.obeys_conditions_in_parts(location):
        return None
    return size if size <= can.largest_put else None


def _file_backed_buffer(size: int) -> mmap.mmap:
    descriptor = nameless_file(flags=os.O_RDWR)
    try:
        workspace.reserve(descriptor, range(size))
        return mmap.mmap(descriptor, size)
    finally:
        os.close(descriptor)
