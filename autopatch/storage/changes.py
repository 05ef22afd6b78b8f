"""Tell the processes that share a cache folder which objects they have written, so that none serves an older copy.

A table holds random tokens, one of which stands for each key. A writer replaces it. A reader takes it before its
request, and trusts the answer for as long as it stays. Keys that share a token only cost each other a request.
"""

import contextlib
import zlib

from autopatch.base import workspace
from autopatch.base.originals import os
from autopatch.storage.location import Location
from autopatch.storage.shared_tables import shared_table

TOKEN = 4  # bytes
_SLOTS = 2**15


def token(location: Location) -> bytes:
    """Empty if the cache's disk is no use. No answer can be trusted later then."""
    with contextlib.suppress(OSError):
        # Random from the start, so that no token of a deleted table holds in its successor.
        table = shared_table("changes", _SLOTS * TOKEN, os.urandom)
        return bytes(table[(place := _place(location)) : place + TOKEN])
    return b""


def is_current(location: Location, taken: bytes) -> bool:
    return len(taken) == TOKEN and taken == token(location)


def note(*locations: Location) -> None:
    """With no table there is no reader to tell."""
    with contextlib.suppress(OSError):
        descriptor = workspace.open_in("changes", "table", os.O_WRONLY)
        try:
            for location in locations:
                os.pwrite(descriptor, os.urandom(TOKEN), _place(location))
        except OSError:  # a full disk that copies on write
            os.unlink(f"{workspace.known_folder('changes')}/table")
        finally:
            os.close(descriptor)


class writing:
    """Around a request that changes objects. It is noted before it too, in case this process is killed meanwhile."""

    def __init__(self, *locations: Location) -> None:
        self._locations = locations

    def __enter__(self) -> None:
        note(*self._locations)

    def __exit__(self, *exception: object) -> None:
        note(*self._locations)


def _place(location: Location) -> int:
    """Without the server, which may have several names."""
    return zlib.crc32(f"{location.bucket}/{location.key}".encode(errors="replace")) % _SLOTS * TOKEN
