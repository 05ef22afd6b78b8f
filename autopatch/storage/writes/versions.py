"""A bucket with versioning keeps every upload, and a growing log is uploaded again and again.

So a version that the next one has made worthless is deleted. Where the policy forbids that, logs are sent less often.
"""

import errno

from autopatch.base import log
from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of
from autopatch.storage.location import Location
from autopatch.storage.stores import server_of, store_of
from autopatch.storage.writes import trials

_BYTES_A_SECOND = 10**9 / (24 * 3600)  # a gigabyte a day, for each log
PILING_UP = (
    "keeps every version, and these keys may not delete one (s3:DeleteObjectVersion). An open log is sent less often, "
    "to store at most 1 GB a day, but each `close` or `fsync` stores it again; add a lifecycle rule for old versions"
)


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
