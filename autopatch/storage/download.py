"""Ranged reads, all pinned to one version of the object."""

import errno
from collections.abc import Callable, Sequence
from typing import TypeVar

from autopatch.storage import objects
from autopatch.storage.client import request
from autopatch.storage.connections import Sink
from autopatch.storage.errors import error, means_changed
from autopatch.storage.location import Location
from autopatch.storage.objects import Object
from autopatch.storage.workers import for_each

_Result = TypeVar("_Result")
_TRIES_WHILE_REPLACED = 20
BLOCK = 256 * 1024  # the first read, and the cache's unit
THREADS = 32
_SMALLEST_PIECE, _LARGEST_PIECE = 8 * BLOCK, 64 * BLOCK


def first_block(location: Location) -> tuple[Object, bytes]:
    """One request finds the object and brings all of a small one."""
    try:
        response = request("GET", location, headers={"Range": f"bytes=0-{BLOCK - 1}"})
    except OSError as cause:
        if cause.errno != errno.ERANGE:
            raise
        response = request("GET", location)  # an empty object has no range
    return objects.described_by(response, location), response.body[:BLOCK]


def until_unchanged(use: Callable[[], _Result]) -> _Result:
    """For work that looks an object up and then needs all of it. Any one version will do."""
    for _ in range(_TRIES_WHILE_REPLACED - 1):
        try:
            return use()
        except OSError as cause:
            if not means_changed(cause):
                raise
    return use()


def read_piece(version: Object, piece: range, write: Callable[[int, memoryview], None]) -> None:
    """`write` is given each chunk with its offset in the object. It must not raise an OSError, which means "retry"."""
    headers = {"Range": f"bytes={piece.start}-{piece.stop - 1}", "If-Match": version.etag}
    sink = Sink(version.etag, len(piece), lambda offset, chunk: write(piece.start + offset, chunk))
    try:
        request("GET", version.location, headers=headers, into=sink)
    except OSError as cause:
        if not means_changed(cause) and cause.errno not in (errno.ENOENT, errno.ERANGE):
            raise
        reason = "the object was replaced or deleted while it was being read"
        raise error(errno.ESTALE, version.location, reason) from None


def in_pieces(ranges: Sequence[range], fetch: Callable[[range], None], threads: int = THREADS) -> None:
    """Cut ranges into pieces that keep all threads busy to the end, and fetch those side by side."""
    share = -(-sum(map(len, ranges)) // threads)
    rounds = -(-share // _LARGEST_PIECE) or 1
    step = max(-(-share // (rounds * BLOCK)) * BLOCK, _SMALLEST_PIECE)
    for_each(fetch, [each[at : at + step] for each in ranges for at in range(0, len(each), step)], threads)


def read_range(version: Object, wanted: range) -> bytearray:
    content = bytearray(len(wanted))
    view = memoryview(content)

    def write(offset: int, chunk: memoryview) -> None:
        view[offset - wanted.start :][: len(chunk)] = chunk

    in_pieces([wanted], lambda piece: read_piece(version, piece, write))
    return content
