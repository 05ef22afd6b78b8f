"""For a file with no length, or whose versions cannot be told apart: all of one answer, in a nameless local file."""

import contextlib
import errno
import gzip
import hashlib
import weakref
import zlib
from collections.abc import Callable
from http.client import HTTPResponse, IncompleteRead

from autopatch.base import workspace
from autopatch.base.originals import os
from autopatch.base.scratch import nameless_file
from autopatch.storage.errors import error
from autopatch.storage.location import Location
from autopatch.storage.progress import Progress
from autopatch.storage.stores.http.answers import Answer
from autopatch.storage.stores.http.client import Final

_PIECE = 2**18


class Snapshot:
    """The file goes when nothing refers to it. One that fits in the first block never touches the disk."""

    def __init__(self, location: Location, response: HTTPResponse, answer: Answer, first_length: int) -> None:
        if answer.encoding not in ("", "gzip"):
            reason = f"the server sends it encoded as {answer.encoding}, and only gzip can be undone"
            raise Final(error(errno.EPROTO, location, reason))
        self._location = location
        self._descriptor: int | None = None
        body = gzip.GzipFile(fileobj=response) if answer.encoding else response
        try:
            self._take(body.read, first_length, answer.size)
        except EOFError:
            raise IncompleteRead(b"") from None
        except (gzip.BadGzipFile, zlib.error):
            raise Final(error(errno.EPROTO, location, "the server says that it sends gzip, and does not")) from None
        if response.length:  # `http.client` takes a hang-up for the end
            raise IncompleteRead(b"")

    def _take(self, read: Callable[[int], bytes], first_length: int, expected: int | None) -> None:
        self.first_block = read(first_length)
        self.size, digest = len(self.first_block), hashlib.sha256(self.first_block)
        with contextlib.closing(Progress("reading", self._location, expected)) as progress:
            while piece := read(_PIECE):
                self._append(piece)
                digest.update(piece)
                self.size += len(piece)
                progress.add(len(piece))
        self.digest = digest.hexdigest()

    def _append(self, piece: bytes) -> None:
        try:
            if self._descriptor is None:
                self._descriptor = nameless_file(self.first_block, os.O_RDWR | os.O_APPEND)
                weakref.finalize(self, os.close, self._descriptor).atexit = False
            while piece:
                piece = piece[os.write(self._descriptor, piece) :]
        except OSError as cause:
            raise Final(workspace.explain_full_disk(cause, self._location.path)) from None

    def read(self, piece: range, write: Callable[[int, memoryview], None]) -> None:
        if self._descriptor is None:
            write(piece.start, memoryview(self.first_block)[piece.start : piece.stop])
            return
        for at in range(piece.start, piece.stop, _PIECE):
            write(at, memoryview(os.pread(self._descriptor, min(_PIECE, piece.stop - at), at)))
