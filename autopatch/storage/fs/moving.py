"""A move is a copy and then a delete, of the version that was copied and of no other."""

import contextlib
import errno
import time
from collections.abc import Callable

from autopatch.base.originals import os
from autopatch.storage import changes
from autopatch.storage.errors import (
    check_writable,
    error,
    means_changed,
    means_no_object,
    with_note,
)
from autopatch.storage.fs import tree
from autopatch.storage.location import Location
from autopatch.storage.stores import objects, server_of, store_of
from autopatch.storage.stores.protocol import Object
from autopatch.storage.workers import for_each
from autopatch.storage.writes.appending import APPENDED
from autopatch.storage.writes.upload import writers_of

COPY_THREADS = 16
_COMPETE_SECONDS = 300  # with processes that keep writing to the source
_MOST_REFUSALS = 3  # of a version that has not changed
_BUSY_SECONDS = 5  # a log that has grown within this time may have an append under way
_APPEND_SECONDS = 0.5


def check_may_move(source: Location) -> None:
    """Before anything is copied."""
    check_writable(source)
    try:
        objects.check_may_delete_beside(source)
    except PermissionError as cause:
        raise with_note(cause, "a rename is a copy and a delete, so nothing was changed") from None


def move_object(version: Object, copy: Callable[[Object], object]) -> None:
    """Copy it again for as long as others write to it."""
    deadline, is_copied, refusals = time.monotonic() + _COMPETE_SECONDS, False, 0
    while time.monotonic() < deadline:
        try:
            copy(version)
            is_copied = True
            return _delete_unless_changed(version)
        except OSError as cause:
            refusals += 1
            if is_copied and isinstance(cause, PermissionError):
                raise with_note(cause, "the file has been copied, so both names exist") from None
            if not means_changed(cause) or refusals > _MOST_REFUSALS:
                raise
        if not (present := objects.head(version.location)):
            if is_copied:
                return None
            raise error(errno.ENOENT, version.location)
        if present.etag != version.etag:
            version, refusals = present, 0
    raise error(errno.EBUSY, version.location, "another process keeps writing to it")


def _delete_unless_changed(version: Object) -> None:
    """Raises ESTALE. Few servers check a condition on a delete, so the version is checked just before it."""
    if not (etag := _replace_by_tombstone(version) if APPENDED in version.attributes else None):
        present = objects.head(version.location)
        if not present or present.etag != version.etag:
            raise error(errno.ESTALE, version.location)
    objects.delete(version.location, etag or version.etag)


def _replace_by_tombstone(version: Object) -> str | None:
    """Replace a log, if it is unchanged, by a tombstone, which counts as absent, so that no append can build on it.

    Returns the tombstone's ETag, or None on a server without conditions.
    """
    location, mark = version.location, os.urandom(8).hex()
    if server_of(location).capabilities.conditional_replace is False:
        return None
    body = f"autopatch has renamed this file ({mark})\n".encode()
    try:
        with changes.writing(location):
            attributes = {objects.TOMBSTONE: mark} | objects.OUR_OWN
            etag = store_of(location).put(location, body, attributes, version.etag).etag
        # MinIO ignores If-Match once the key is gone, so an append that is under way would bring the old lines back.
        if len(writers_of(version)) > 1 and version.age_seconds <= _BUSY_SECONDS:
            time.sleep(_APPEND_SECONDS)
        return etag
    except OSError as cause:
        if not means_changed(cause) and not means_no_object(cause):
            raise
    with contextlib.suppress(FileNotFoundError):  # the first try may have worked, and only its answer was lost
        if (present := store_of(location).head(location)).attributes.get(objects.TOMBSTONE) == mark:
            return present.etag
    raise error(errno.ESTALE, location)


def move_contents(folder: Location, contents: list[Object], copy: Callable[[Object], object]) -> None:
    """All of `contents` has been copied. What others have written since then is moved one file at a time."""
    copied = {(each.location.key, each.etag) for each in contents}
    present = objects.everything_in(folder)

    def move(listed: Object) -> None:
        if ".." in listed.location.key.split("/"):  # it would lead out of a local target
            return
        if listed.location.key.endswith("/"):
            copy(listed)
            objects.delete(listed.location)
        elif version := objects.head(listed.location):
            with contextlib.suppress(FileNotFoundError):  # its writer has deleted it
                move_object(version, copy)

    changed = [each for each in present if (each.location.key, each.etag) not in copied]
    try:
        tree.delete_contents([each for each in present if (each.location.key, each.etag) in copied])
    except PermissionError as cause:
        raise with_note(
            cause, "the folder has been copied, and some of its files are left under the old name"
        ) from None
    for_each(move, changed, COPY_THREADS)
    tree.remove_emptied_folders(folder)
