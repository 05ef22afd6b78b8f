"""Single objects and listings, on any store."""

import contextlib
import errno
from collections.abc import Iterator

from autopatch.storage import pending_writes
from autopatch.storage.errors import NOT_UNDERSTOOD, error, ignoring, kind_of, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores import store_of
from autopatch.storage.stores.protocol import Object, Page

TOMBSTONE = "meta:autopatch-moved"  # marks what takes a renamed log's place until it is deleted
LEASE_SECONDS = 30  # what a rename has not touched for this long was left by a dead process


def unless_tombstone(version: Object) -> Object:
    if TOMBSTONE not in version.attributes:
        return version
    if version.age_seconds > LEASE_SECONDS:
        with contextlib.suppress(OSError):
            delete(version.location, version.etag)
    raise error(errno.ENOENT, version.location)


def head(location: Location) -> Object | None:
    pending_writes.wait(pending_writes.before_reading, location)
    with ignoring(means_no_object):
        return unless_tombstone(store_of(location).head(location))
    return None


def put_marker(folder: Location) -> None:
    """An empty object whose key ends in a slash stands for a folder, as in other S3 tools."""
    store_of(folder).put(folder._replace(key=folder.prefix), b"", {})


def pages(folder: Location, *, recursive: bool, page_size: int = 1000) -> Iterator[Page]:
    """What is in a folder, its own marker included."""
    return store_of(folder).pages(folder, folder.prefix, recursive=recursive, page_size=page_size)


def everything_in(folder: Location) -> list[Object]:
    return [each for page in pages(folder, recursive=True) for each in page.objects]


def listed(location: Location) -> Object | None:
    """As a listing shows it: with the time of its upload, and finer than a second where the server keeps that."""
    page = next(store_of(location).pages(location, location.key, recursive=True, page_size=1), None)
    return page.objects[0] if page and page.objects[0].location.key == location.key else None


def delete(location: Location, expect: str | None = None) -> None:
    """With an ETag to `expect`, AWS raises ESTALE for another version. MinIO and Ceph 16 delete any."""
    try:
        store_of(location).delete(location, expect)
    except OSError as cause:
        if expect and kind_of(cause) == NOT_UNDERSTOOD:
            delete(location)
        elif not means_no_object(cause):
            raise
