"""Write an object from a stream, in bounded memory. It appears whole at `commit`, or not at all."""

import base64
import contextlib
import errno
import io
import mmap
import time
import zlib
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

from autopatch.base import log, workspace
from autopatch.base.originals import os
from autopatch.storage import config, eviction, multipart, objects
from autopatch.storage.client import parse_xml, request
from autopatch.storage.errors import error, means_changed
from autopatch.storage.location import Location
from autopatch.storage.objects import Object
from autopatch.storage.progress import Progress
from autopatch.storage.workers import Workers

MIB = 2**20
PART = 8 * MIB
LARGEST_COPY = 5 * 1024 * MIB
ABSENT = ""  # as `expect`: no object may be there
_MOST_PARTS = 10_000
_MEMORY = 144 * MIB
_SETTLE_SECONDS = 2
_FEWEST_BUFFERS = 4
_COPY_PART = 1024 * MIB
_COPY_THREADS = 8
# Who wrote the object, and how many bytes each has appended: this tells a writer whose answer was lost that it won.
_WRITERS_HEADER = "x-amz-meta-autopatch-writers"
MOST_WRITERS = 40  # all metadata must fit in 2 KB
_KEPT_HEADERS = ("content-type", "content-encoding", "content-language", "content-disposition", "cache-control")


def part_size(number: int) -> int:
    """The total is not known in advance, so parts double after every thousand: 10,000 of them hold 8 TB."""
    return PART << ((number - 1) // 1000)


def new_writer_id() -> str:
    return os.urandom(6).hex()


def writers_of(version: Object) -> dict[str, int]:
    entries = (each.partition(":") for each in version.headers.get(_WRITERS_HEADER, "").split(","))
    return {writer: int(count) for writer, _, count in entries if count.isdecimal()}


def kept_headers(version: Object) -> dict[str, str]:
    """What other tools have stored with an object, and a rewrite should keep."""
    return {
        name: value
        for name, value in version.headers.items()
        if name in _KEPT_HEADERS or name.startswith("x-amz-meta-")
    }


def copy_source(version: Object, *, pinned: bool = True) -> dict[str, str]:
    source = quote(f"/{version.location.bucket}/{version.location.key}")
    return {"x-amz-copy-source": source} | ({"x-amz-copy-source-if-match": version.etag} if pinned else {})


class Upload(io.RawIOBase):
    """A write-only file. Closing it without `commit` throws it away.

    expect: the ETag that the object must still have, or ABSENT. Otherwise `commit` raises ESTALE.
    writers: who has written the object, with this writer last.
    in_one_piece: the exact size, if it is to go in one request. It is then gathered in a file.
    """

    def __init__(
        self,
        location: Location,
        *,
        mtime_ns: int | None = None,
        expect: str | None = None,
        headers: Mapping[str, str] | None = None,
        writers: Mapping[str, int] | None = None,
        in_one_piece: int | None = None,
    ) -> None:
        self.location = location
        self.failure: BaseException | None = None  # for callers whose native code hides what `write` raised
        self._writers = list((writers or {new_writer_id(): 0}).items())[-MOST_WRITERS:]
        self._headers = {
            **(headers or {}),
            **objects.mtime_header(time.time_ns() if mtime_ns is None else mtime_ns),
            _WRITERS_HEADER: ",".join(f"{writer}:{count}" for writer, count in self._writers),
        }
        self._condition = {} if expect is None else {"If-None-Match": "*"}
        if expect:
            self._condition = {"If-Match": expect.strip('"')}  # Ceph takes the quotes for part of the ETag
        self._pid = os.getpid()
        self._multipart: multipart.Started | None = None
        self._parts: list[str] = []  # what to say of each at the end; empty until it has arrived
        self._progress = Progress("writing", location)
        self._workers = Workers()
        self._spare: deque[Any] = deque()
        self._buffer: Any = bytearray()  # grows for the first part, so that a small object needs little memory
        self._one_piece = in_one_piece
        if in_one_piece:
            self._buffer = eviction.with_room(lambda: workspace.nameless_map(in_one_piece), location.path)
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
                room = (self._one_piece or part_size(len(self._parts) + 1)) - self._filled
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

    def begin_with(self, version: Object) -> None:
        """Have the server copy an object of its own, of 5 MiB or more, before anything is written."""
        count = -(-version.size // _COPY_PART)
        for index in range(count):
            piece = range(version.size * index // count, version.size * (index + 1) // count)
            self._workers.wait(until_running=_COPY_THREADS - 1)
            self._workers.submit(partial(self._copy_part, self._new_part(is_copy=True), version, piece))
        self._position = version.size

    def commit(self) -> str:
        """Returns the new ETag, or nothing if the server does not say."""
        if self.failure:
            raise self.failure
        try:
            etag = self._complete() if self._multipart else self._put_whole()
        except OSError as cause:
            # A retry fails like this when the first try had worked and only its answer was lost.
            present = objects.head(self.location) if means_changed(cause) or cause.errno == errno.ECANCELED else None
            if not present or self._writers[-1] not in writers_of(present).items():
                if cause.errno == errno.ENOENT and "If-Match" in self._condition:
                    raise error(errno.ESTALE, self.location, "the object has been deleted") from None
                raise
            etag = present.etag
        if self._multipart:
            self._multipart.forget()
        self._multipart = None
        self.close()
        return etag

    def close(self) -> None:
        super().close()
        self._workers.stop()
        self._progress.close()
        self._spare.clear()
        self._buffer = bytearray()
        self.failure = None  # its traceback holds this object, and the program's frames
        started, self._multipart = self._multipart, None
        if started and self._pid == os.getpid():
            self._workers.settle(_SETTLE_SECONDS)  # a part that arrives after the abort would stay on the server
            try:
                started.abort(attempts=1)
            except OSError as cause:
                log.warning(f"an unfinished upload is left on the server, for `autopatch recover` to abort: {cause}")

    def _put_whole(self) -> str:
        body = memoryview(self._buffer)[: self._filled]
        headers = self._headers | self._condition | objects.md5_header(body)
        return request("PUT", self.location, headers=headers, body=body).headers.get("etag", "")

    def _new_part(self, *, is_copy: bool = False) -> dict[str, str]:
        if len(self._parts) >= _MOST_PARTS:
            raise error(errno.EFBIG, self.location)
        self._multipart = self._multipart or multipart.start(self.location, self._headers, offer_crc32=not is_copy)
        self._parts.append("")
        return {"partNumber": str(len(self._parts)), "uploadId": self._multipart.upload_id}

    def _send_part(self) -> None:
        self._workers.submit(partial(self._put_part, self._new_part(), self._buffer, self._filled))
        self._buffer, self._filled = bytearray(), 0

    def _next_buffer(self) -> None:
        size = part_size(len(self._parts) + 1)
        self._workers.wait(until_running=max(_MEMORY // size, _FEWEST_BUFFERS) - 1)
        with contextlib.suppress(IndexError):
            while len(self._buffer) != size:
                self._buffer = self._spare.pop()
            return
        self._buffer = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with contextlib.suppress(AttributeError, OSError):  # small pages cost a fifth of a save's CPU time to fault in
            self._buffer.madvise(mmap.MADV_HUGEPAGE)

    def _put_part(self, query: dict[str, str], buffer: Any, length: int) -> None:
        body = memoryview(buffer)[:length]
        if self._multipart and self._multipart.checks_crc32:
            crc = base64.b64encode(zlib.crc32(body).to_bytes(4, "big")).decode()
            check, entry = {"x-amz-checksum-crc32": crc}, f"<ChecksumCRC32>{crc}</ChecksumCRC32>"
        else:
            check, entry = objects.md5_header(body), ""
        self._arrived(query, request("PUT", self.location, query, check, body).headers["etag"], entry)
        self._spare.append(buffer)
        self._progress.add(length)

    def _arrived(self, query: dict[str, str], etag: str, checksum: str = "") -> None:
        number = int(query["partNumber"])
        self._parts[number - 1] = f"<Part><PartNumber>{number}</PartNumber><ETag>{escape(etag)}</ETag>{checksum}</Part>"

    def _copy_part(self, query: dict[str, str], version: Object, piece: range) -> None:
        headers = copy_source(version) | {"x-amz-copy-source-range": f"bytes={piece.start}-{piece.stop - 1}"}
        response = request("PUT", self.location, query, headers, server_work=len(piece))
        self._arrived(query, parse_xml(response, self.location).findtext("ETag", ""))

    def _complete(self) -> str:
        if self._filled:
            self._send_part()
        self._workers.wait()
        body = f"<CompleteMultipartUpload>{''.join(self._parts)}</CompleteMultipartUpload>".encode()
        query = {"uploadId": self._multipart.upload_id if self._multipart else ""}
        response = request("POST", self.location, query, self._condition, body, server_work=self._position)
        return parse_xml(response, self.location).findtext("ETag", "")


_conditions_hold: dict[str, bool] = {}


def size_for_one_piece(location: Location, size: int) -> int | None:
    """For an upload with a condition, which some servers check only if it comes in one request."""
    return size if PART < size <= LARGEST_COPY and not _joins_conditionally(location) else None


def _joins_conditionally(location: Location) -> bool:
    """Whether the server obeys `expect` for an upload in parts. Ceph 16 ignores it there, so only trying tells."""
    endpoint = config.cluster_of(location).endpoint
    if endpoint not in _conditions_hold:
        trial = location.parent.child(f".autopatch-trial-{new_writer_id()}")
        try:
            with Upload(trial, expect="0" * 32) as upload:
                upload.write(b"0")
                upload._send_part()
                upload.commit()
        except OSError as cause:
            _conditions_hold[endpoint] = means_changed(cause)
        else:
            _conditions_hold[endpoint] = False
            with contextlib.suppress(PermissionError):
                objects.delete(trial)
    return _conditions_hold[endpoint]
