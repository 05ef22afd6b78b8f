"""Copying: within a cluster the server does it, and no byte passes through this node."""

import contextlib
import errno
import time
from collections.abc import Callable
from typing import IO, Any

from autopatch.base.originals import open, os, shutil
from autopatch.storage import changes
from autopatch.storage.cache.opening import afresh
from autopatch.storage.errors import (
    NOT_UNDERSTOOD,
    check_writable,
    error,
    ignoring,
    kind_of,
    means_changed,
    means_no_object,
    until_unchanged,
)
from autopatch.storage.fs import destinations, files, links, lookup
from autopatch.storage.location import Location, locate
from autopatch.storage.stores import address, objects, server_of, store_of
from autopatch.storage.stores.protocol import PLACEMENT, Object, mtime_attribute
from autopatch.storage.writes import drafts
from autopatch.storage.writes.upload import PART, Upload


def copy_file(source: Any, target: Location, mtime_ns: int | None = None, *, is_move: bool = False) -> None:
    """`source` is any path. The copy's time is now, unless one is given. A move replaces a link."""
    check_writable(target)
    remote = locate(source)
    if remote and same_server(remote, target) and not drafts.with_present_content(remote):
        version = file_at(remote)
        target = destinations.where_to_write(target, follow=not is_move)
        if address(version.location) == address(target):
            raise shutil.SameFileError(f"{source!r} and {target.path!r} are the same file")
        if same_server(version.location, target):
            drafts.supersede(target)
            copy_version(version, target, mtime_ns)
            return

    def through_this_node() -> None:
        with afresh(), files.open_file(remote, "rb") if remote else open(source, "rb") as file:
            drafts.supersede(place := destinations.where_to_write(target, follow=not is_move))
            attributes = _as_new(file_at(remote)).attributes if remote and is_move else None
            size = _size_of(file) if remote else os.fstat(file.fileno()).st_size
            with Upload(place, mtime_ns=mtime_ns, attributes=attributes, size=size) as upload:
                shutil.copyfileobj(file, upload, PART)
                upload.commit()

    until_unchanged(through_this_node)


def copy_version(version: Object, target: Location, mtime_ns: int | None) -> None:
    """On its own server. If it has just been replaced, the copy is of the newer one."""
    _copy_any_version(version, target, time.time_ns() if mtime_ns is None else mtime_ns, is_new=True)


def _size_of(file: IO[bytes]) -> int:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


def copy_to_disk(source: Location, path: str) -> None:
    def copy() -> None:
        with afresh(), files.open_file(source, "rb") as file, open(path, "wb") as target:
            shutil.copyfileobj(file, target, PART)

    until_unchanged(copy)


def set_mtime(location: Location, mtime_ns: int, *, follow: bool = True) -> None:
    """A folder's time follows from its contents."""
    check_writable(location)
    for draft in drafts.at(location):
        draft.send()
    with contextlib.suppress(IsADirectoryError):
        if (version := file_at(location, follow=follow)).mtime_ns != mtime_ns:
            _copy_any_version(version, version.location, max(mtime_ns, 0), is_new=False)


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


def _as_new(version: Object) -> Object:
    """A new object gets the class and the encryption that are set for its own cluster."""
    return version._replace(
        attributes={name: value for name, value in version.attributes.items() if name not in PLACEMENT}
    )


def _copy_any_version(version: Object, target: Location, mtime_ns: int, *, is_new: bool) -> None:
    def copy(source: Object, pinned: bool) -> None:
        copy_object(_as_new(source) if is_new else source, target, mtime_ns, pinned=pinned)

    with ignoring(means_changed):
        return copy(version, pinned=True)
    until_unchanged(lambda: copy(file_at(version.location, follow=False), pinned=False))


def copy_object(version: Object, target: Location, mtime_ns: int | None = None, *, pinned: bool = True) -> None:
    """Without a time, the copy keeps the original's. Raises ESTALE if that version has gone.

    Not `pinned`, a copy that takes one request gives whichever version is there, however often it is replaced.
    """
    can = server_of(target).capabilities
    try:
        version = version if version.seen_ns else _with_attributes(version)
        is_large = version.size > can.largest_copy
        if is_large and can.copies_parts:
            with ignoring(lambda _: not can.copies_parts):
                return _copy_in_parts(version, target, mtime_ns, Upload.begin_with)
        # Google copies no parts, but an object of any size.
        with ignoring(lambda cause: is_large and (kind_of(cause) == NOT_UNDERSTOOD or cause.errno == errno.EFBIG)):
            attributes = None if mtime_ns is None else {**version.attributes, **mtime_attribute(mtime_ns)}
            with changes.writing(target):
                return store_of(target).copy(version, target, attributes, pinned=pinned)
        return _copy_in_parts(version, target, mtime_ns, Upload.write_object)
    except OSError as cause:
        if means_changed(cause) or means_no_object(cause):
            raise error(errno.ESTALE, version.location, "it was replaced or deleted while it was copied") from None
        raise


def _with_attributes(listed: Object) -> Object:
    """A listing does not show the encryption, which a copy would lose."""
    version = store_of(listed.location).head(listed.location)
    if version.etag.strip('"') != listed.etag.strip('"'):
        raise error(errno.ESTALE, listed.location)
    return version


def _copy_in_parts(
    version: Object, target: Location, mtime_ns: int | None, fill: Callable[[Upload, Object], None]
) -> None:
    kept_time = version.mtime_ns if mtime_ns is None else mtime_ns
    with Upload(target, mtime_ns=kept_time, attributes=version.attributes, size=version.size) as upload:
        fill(upload, version)
        upload.commit()
