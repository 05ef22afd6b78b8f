"""Single objects and listings, on any store."""

import contextlib
import errno
from collections.abc import Iterator

from autopatch.base import log
from autopatch.base.originals import os
from autopatch.storage import changes, pending_writes
from autopatch.storage.errors import NOT_UNDERSTOOD, error, ignoring, kind_of, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores import server_of, store_of
from autopatch.storage.stores.protocol import STANDARD, STORAGE_CLASS, Capabilities, Object, Page

TOMBSTONE = "meta:autopatch-moved"  # marks what takes a renamed log's place until it is deleted
LEASE_SECONDS = 30  # what a rename has not touched for this long was left by a dead process
TRIAL = ".autopatch-trial-"  # begins the name of a short-lived object that shows what the server can do
FOLDERS_STAY = "keeps versions on SeaweedFS, where a folder that is removed or renamed may stay, empty"
OUR_OWN = {STORAGE_CLASS: STANDARD}  # other classes charge for a month and 128 kB at least, or cannot be read at once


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
    store_of(folder).put(folder._replace(key=folder.prefix), b"", OUR_OWN)


def pages(folder: Location, *, recursive: bool, page_size: int = 1000) -> Iterator[Page]:
    """What is in a folder, its own marker included."""
    return store_of(folder).pages(folder, folder.prefix, recursive=recursive, page_size=page_size)


def everything_in(folder: Location) -> list[Object]:
    return [each for page in pages(folder, recursive=True) for each in page.objects]


def listed(location: Location) -> Object | None:
    """As a listing shows it: with the time of its upload, and finer than a second where the server keeps that."""
    page = None
    if server_of(location).capabilities.lists_any_prefix:
        with contextlib.suppress(PermissionError):
            page = next(store_of(location).pages(location, location.key, recursive=True, page_size=1), None)
    return page.objects[0] if page and page.objects[0].location.key == location.key else None


def delete(location: Location, expect: str | None = None) -> None:
    """With an ETag to `expect`, AWS raises ESTALE for another version. MinIO and Ceph 16 delete any."""
    try:
        with changes.writing(location):
            store_of(location).delete(location, expect)
    except OSError as cause:
        if expect and kind_of(cause) == NOT_UNDERSTOOD:
            delete(location)
        elif not means_no_object(cause):
            raise


def folder_and_suffix(location: Location) -> tuple[Location, str]:
    """What a policy mostly goes by. A marker is in the folder above its own."""
    return location.at(location.key.rstrip("/")).parent, location.suffix


def _trial_name(location: Location) -> Location:
    folder, suffix = folder_and_suffix(location)
    return folder.child(TRIAL + os.urandom(6).hex() + suffix)


@contextlib.contextmanager
def trial_beside(location: Location) -> Iterator[Location]:
    """A name to try things on. What is written to it goes at the end of the block."""
    trial = _trial_name(location)
    try:
        yield trial
    except OSError as cause:
        if cause.errno in (errno.EACCES, errno.ESTALE) or kind_of(cause) == NOT_UNDERSTOOD:  # not in an outage
            _tidy(trial)
        cause.filename = location.path
        raise
    _tidy(trial)


def _tidy(trial: Location) -> None:
    try:
        store_of(trial).purge(trial)
    except OSError as cause:
        log.info(f"a small hidden object stays behind: {cause}")


def check_may_delete_beside(location: Location) -> None:
    """Raises EACCES. Deleting what is not there changes nothing, and the policy judges it all the same."""
    if not server_of(location).capabilities.deletes:
        try:
            store_of(location).purge(_trial_name(location))
        except OSError as cause:
            if cause.errno != errno.ENAMETOOLONG and kind_of(cause) != NOT_UNDERSTOOD:
                cause.filename = location.path
                raise


def unsafe_without_conditions(can: Capabilities) -> str:
    """Goes on from a bucket's name."""
    has = "only some" if can.conditional_create or can.conditional_replace else "no"
    dangers = [] if can.conditional_replace else ["lose each other's appends or edits"]
    if can.conditional_create:
        dangers.append("both take over a dead one's lock")
    else:
        dangers.append("both win a lock, a `mkdir`, a rename or an `open` with mode `x`")
    advice = "one writer for each file is safe, so give each process files of its own"
    return f"has {has} conditional writes, so two processes at once can {', or '.join(dangers)}; {advice}"
