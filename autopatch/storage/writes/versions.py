"""A bucket with versioning keeps every upload, and a growing log is uploaded again and again.

So a version that the next one has made worthless is deleted. Where the policy forbids that, logs are sent less often.
"""

import errno
import zlib
from collections.abc import Callable
from typing import NamedTuple

from autopatch.base import log
from autopatch.base.originals import os
from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of
from autopatch.storage.location import Location
from autopatch.storage.stores import server_of, store_of
from autopatch.storage.writes import trials
from autopatch.storage.writes.upload import MIB, Upload

_BYTES_A_SECOND = 10**9 / (24 * 3600)  # a gigabyte a day, for each log
PILING_UP = (
    "keeps every version, and none may be deleted, for want of s3:DeleteObjectVersion or under an object lock. An open "
    "log is sent less often, to store at most 1 GB a day, but each `close` or `fsync` stores it again; add a "
    "lifecycle rule for old versions"
)


class _Version(NamedTuple):
    location: Location
    size: int
    crc: int
    id: str


def drop(location: Location, version_id: str) -> None:
    """The write has succeeded, so nothing here may fail it."""
    if not version_id:
        return
    can = server_of(location).capabilities
    try:
        if trials.old_versions(location) == "deletable":
            store_of(location).delete_version(location, version_id)
    except OSError as cause:
        log.info(f"an old version stays: {cause}")
        if cause.errno == errno.EACCES or kind_of(cause) == NOT_UNDERSTOOD:  # the second under an object lock
            can.old_versions = "kept"
    if can.old_versions == "kept":
        log.warning(f"the bucket {location.bucket!r} {PILING_UP}")


def pause_seconds(location: Location, size: int) -> float:
    """The least time from one upload of an open file to the next."""
    return size / _BYTES_A_SECOND if server_of(location).capabilities.old_versions == "kept" else 0


class History:
    """The uploads of one open log. One whose bytes the next begins with is dropped; one that was rewritten is not."""

    def __init__(self) -> None:
        self._latest: _Version | None = None

    def write(self, upload: Upload, descriptor: int, size: int) -> Callable[[], None]:
        """Write the file. Call what this returns once the upload is committed."""
        previous = self._latest
        old_size = min(previous.size, size) if previous else 0
        old_crc = _write(upload, descriptor, range(old_size), 0)
        crc = _write(upload, descriptor, range(old_size, size), old_crc)

        def committed() -> None:
            self._latest = _Version(upload.location, size, crc, upload.version_id)
            if previous and previous[:3] == (upload.location, old_size, old_crc) and previous.id != upload.version_id:
                drop(previous.location, previous.id)

        return committed


def _write(upload: Upload, descriptor: int, wanted: range, crc: int) -> int:
    for start in wanted[::MIB]:
        upload.write(chunk := os.pread(descriptor, min(MIB, wanted.stop - start), start))
        crc = zlib.crc32(chunk, crc)
    return crc
