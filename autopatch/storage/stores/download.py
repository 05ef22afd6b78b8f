"""Ranged reads, all pinned to one version of the object."""

import errno
from collections.abc import Callable, Sequence

from autopatch.storage import changes, pending_writes
from autopatch.storage.errors import error, means_changed
from autopatch.storage.location import Location
from autopatch.storage.stores import objects, store_of
from autopatch.storage.stores.protocol import Object
from autopatch.storage.workers import for_each

BLOCK = 256 * 1024  # the first read, and the cache's unit
THREADS = 32
_SMALLEST_PIECE, _LARGEST_PIECE = 8 * BLOCK, 64 * BLOCK


def first_block(location: Location, length: int = BLOCK) -> tuple[Object, bytes]:
    """One request finds the object and brings all of a small one."""
    pending_writes.wait(pending_writes.before_reading, location)
    version, block = store_of(location).get(location, length)
    return objects.unless_tombstone(version), block


def read_piece(version: Object, piece: range, write: Callable[[int, memoryview], None]) -> None:
    try:
        store_of(version.location).read(version, piece, write)
    except OSError as cause:
        if not means_changed(cause) and cause.errno not in (errno.ENOENT, errno.ERANGE):
            raise
        changes.note(version.location)  # so that the next open asks, even within the TTL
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
