"""Copying: within a cluster the server does it, and no byte passes through this node."""

import contextlib
import errno
import time
from typing import Any

from autopatch.base.originals import open, shutil
from autopatch.storage.errors import error, ignoring, means_changed, means_no_object, until_unchanged
from autopatch.storage.fs import files, links, lookup
from autopatch.storage.location import Location, locate
from autopatch.storage.stores import address, objects, server_of, store_of
from autopatch.storage.stores.protocol import Object, mtime_attribute
from autopatch.storage.writes import drafts
from autopatch.storage.writes.upload import PART, Upload


def copy_file(source: Any, target: Location, mtime_ns: int | None = None, *, follow: bool = True) -> None:
    """`source` is any path. The copy's time is now, unless one is given. Unless `follow`, it replaces a link."""
    remote = locate(source)
    if remote and same_server(remote, target) and not drafts.with_present_content(remote):
        version = file_at(remote)
        target = lookup.where_to_write(target, follow=follow)
        if address(version.location) == address(target):
            raise shutil.SameFileError(f"{source!r} and {target.path!r} are the same file")
        if same_server(version.location, target):
            drafts.supersede(target)
            _copy_any_version(version, target, time.time_ns() if mtime_ns is None else mtime_ns)
            return

    def through_this_node() -> None:
        with files.open_file(remote, "rb") if remote else open(source, "rb") as file:
            drafts.supersede(place := lookup.where_to_write(target, follow=follow))
            with Upload(place, mtime_ns=mtime_ns) as upload:
                shutil.copyfileobj(file, upload, PART)
                upload.commit()

    until_unchanged(through_this_node)


def copy_to_disk(source: Location, path: str) -> None:
    def copy() -> None:
        with files.open_file(source, "rb") as file, open(path, "wb") as target:
            shutil.copyfileobj(file, target, PART)

    until_unchanged(copy)


def set_mtime(location: Location, mtime_ns: int, *, follow: bool = True) -> None:
    """A folder's time follows from its contents."""
    for draft in drafts.at(location):
        draft.send()
    with contextlib.suppress(IsADirectoryError):
        if (version := file_at(location, follow=follow)).mtime_ns != mtime_ns:
            _copy_any_version(version, version.location, max(mtime_ns, 0))


def same_server(one: Location, other: Location) -> bool:
    return address(one).server == address(other).server


def file_at(location: Location, *, follow: bool = True) -> Object:
    """Unless `follow`, it may be a link."""
    version = objects.head(location) if location.key and not location.names_folder else None
    if version and not (follow and links.is_link(version)):
        return version
    target = links.follow(location, location) if version else lookup.instead_of_file(location)
    if draft := drafts.with_present_content(target):
        draft.send()
    return file_at(target, follow=follow)


def _copy_any_version(version: Object, target: Location, mtime_ns: int) -> None:
    with ignoring(means_changed):
        return copy_object(version, target, mtime_ns)
    until_unchanged(lambda: copy_object(file_at(version.location, follow=False), target, mtime_ns, pinned=False))


def copy_object(version: Object, target: Location, mtime_ns: int | None = None, *, pinned: bool = True) -> None:
    """Without a time, the copy keeps the original's. Raises ESTALE if that version has gone.

    Not `pinned`, a copy that takes one request gives whichever version is there, however often it is replaced.
    """
    try:
        if version.size > server_of(target).capabilities.largest_copy:
            _copy_in_parts(version if version.seen_ns else file_at(version.location), target, mtime_ns)
            return
        attributes = None if mtime_ns is None else {**version.attributes, **mtime_attribute(mtime_ns)}
        store_of(target).copy(version, target, attributes, pinned=pinned)
    except OSError as cause:
        if means_changed(cause) or means_no_object(cause):
            raise error(errno.ESTALE, version.location, "it was replaced or deleted while it was copied") from None
        raise


def _copy_in_parts(version: Object, target: Location, mtime_ns: int | None) -> None:
    kept_time = version.mtime_ns if mtime_ns is None else mtime_ns
    with Upload(target, mtime_ns=kept_time, attributes=version.attributes) as upload:
        upload.begin_with(version)
        upload.commit()
