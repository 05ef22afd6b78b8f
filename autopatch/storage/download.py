"""Ranged reads, all pinned to one version of the object."""

import errno
from collections.abc import Callable, Sequence

from autopatch.storage import objects
from autopatch.storage.client import request
from autopatch.storage.errors import error, means_changed
from autopatch.storage.location import Location
from autopatch.storage.objects import Object
from autopatch.storage.workers import for_each

BLOCK = 256 * 1024  # the first read, and the cache's unit
_THREADS = 32
_SMALLEST_PIECE, _LARGEST_PIECE = 8 * BLOCK, 32 * BLOCK


def first_block(location: Location) -> tuple[Object, bytes]:
    """One request finds the object and brings all of a small one."""
    try:
        response = request("GET", location, headers={"Range": f"bytes=0-{BLOCK - 1}"})
    except OSError as cause:
        if cause.errno != errno.ERANGE:
            raise
        response = request("GET", location)  # an empty object has no range
    return objects.described_by(response, location), response.body[:BLOCK]


def read_into(version: Object, start: int, view: memoryview) -> None:
    headers = {"Range": f"bytes={start}-{start + len(view) - 1}", "If-Match": version.etag}
    try:
        if request("GET", version.location, headers=headers, into=view).headers.get("etag") == version.etag:
            return
    except OSError as cause:
        if not means_changed(cause) and cause.errno not in (errno.ENOENT, errno.ERANGE):
            raise
    raise error(errno.ESTALE, version.location, "the object was replaced or deleted while it was being read")


def in_pieces(ranges: Sequence[range], fetch: Callable[[range], None]) -> None:
    """Cut ranges into pieces that keep all threads busy, and fetch those side by side."""
    blocks_each = sum(map(len, ranges)) // (_THREADS * BLOCK) + 1
    step = min(max(blocks_each * BLOCK, _SMALLEST_PIECE), _LARGEST_PIECE)
    for_each(fetch, [each[at : at + step] for each in ranges for at in range(0, len(each), step)], _THREADS)


def read_range(version: Object, wanted: range) -> bytearray:
    content = bytearray(len(wanted))
    view = memoryview(content)
    in_pieces([wanted], lambda piece: read_into(version, piece.start, view[piece.start - wanted.start :][: len(piece)]))
    return content
