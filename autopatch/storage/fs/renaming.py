"""`rename` with a disk's rules and errors, and how one server carries it out."""

import contextlib
import errno
from collections.abc import Iterator
from typing import Any

from autopatch.base.originals import os
from autopatch.storage.errors import (
    check_writable,
    error,
    ignoring,
    means_changed,
    with_note,
)
from autopatch.storage.fs import destinations, leases, lookup, tree
from autopatch.storage.fs.copying import copy_object, file_at, same_server
from autopatch.storage.fs.moving import COPY_THREADS, check_may_move, move_contents, move_object
from autopatch.storage.fs.moving_across import move_across
from autopatch.storage.location import Location, locate
from autopatch.storage.stores import address, objects
from autopatch.storage.stores.protocol import Object
from autopatch.storage.workers import for_each
from autopatch.storage.writes import drafts


def rename(source: Any, target: Any) -> None:
    """One of the paths may be local. Nothing is deleted until all of it has been copied."""
    old, new = locate(source, follow=False), locate(target, follow=False)
    with _naming_both(old.path if old else source, new.path if new else target):
        for location in filter(None, (old, new)):
            check_writable(location)
            if location.ends_in_dots:
                raise error(errno.EBUSY, location)
        try:
            _rename_on_server(old, new) if old and new and same_server(old, new) else move_across(source, target)
        except FileNotFoundError as cause:
            if old and not lookup.may_list(old):
                raise with_note(cause, "if it is a folder, the policy must allow s3:ListBucket") from None
            raise


@contextlib.contextmanager
def _naming_both(source: Any, target: Any) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        if cause.errno:
            cause.filename, cause.filename2 = os.fspath(source), os.fspath(target)
        raise


def _contains(folder: Location, location: Location) -> bool:
    return folder.bucket == location.bucket and location.key.startswith(folder.prefix)


def _rename_on_server(old: Location, new: Location) -> None:
    is_file = bool(lookup.entry_at(old))
    if not is_file and not lookup.holds_keys(old):
        if lookup.holds_keys(old.parent):  # a disk looks up both parents before it looks for the source
            lookup.behind_link_above(new)
        return _rename_behind_link(lookup.instead_of_missing(old), new)
    if is_file and old.names_folder:
        raise error(errno.ENOTDIR, old)
    with lookup.if_allowed_to_list():
        if target := lookup.behind_link_above(new):
            return _rename_behind_link(old, target)
    if is_file and new.names_folder:
        raise error(errno.ENOTDIR, new)
    if address(old) == address(new):
        return None
    if not old.key:
        raise error(errno.EBUSY, old, "a bucket cannot be renamed")
    if _contains(new, old):
        raise error(errno.ENOTEMPTY, new)
    if not is_file:
        _check_target_of_folder(old, new)  # before a lease appears beside it
    check_may_move(old)
    with contextlib.ExitStack() as held:
        held.enter_context(leases.held_on(old) if is_file else leases.held_on(old, new))
        for draft in sorted(drafts.at(old) + drafts.inside(old) + drafts.at(new), key=id):
            held.enter_context(draft.uploads_paused())
        (_rename_file if is_file else _rename_folder)(old, new)
    return None if old.same_folder_as(new) else tree.keep_parent(old)


def _rename_behind_link(old: Location, new: Location) -> None:
    return _rename_on_server(old, new) if same_server(old, new) else move_across(old.url, new.url)


def _rename_file(old: Location, new: Location) -> None:
    destinations.where_to_write(new, follow=False)
    unsent = drafts.at(old)
    for draft in unsent:
        draft.send()
    replaced = drafts.at(new)

    def copy(version: Object) -> None:
        copy_object(version, new, version.mtime_ns)
        for draft in replaced:
            draft.abandon()
        for draft in unsent:
            draft.move_to(new)

    move_object(file_at(old, follow=False), copy)


def _rename_folder(old: Location, new: Location) -> None:
    if not lookup.holds_keys(old):  # another process has renamed it meanwhile
        raise error(errno.ENOENT, old)
    _check_target_of_folder(old, new)
    unsent = drafts.inside(old)
    for draft in unsent:
        draft.send()

    def copy(version: Object) -> None:
        target = new.at(new.prefix + version.location.key.removeprefix(old.prefix))
        if leases.is_lease(target.key):
            return
        if version.size or not version.location.key.endswith("/"):
            copy_object(version, target)
        elif target.key:
            objects.put_marker(target.at(target.key[:-1]))

    copied = []

    def copy_unless_changed(version: Object) -> None:
        with ignoring(means_changed):
            copy(version)
            copied.append(version)

    for_each(copy_unless_changed, objects.everything_in(old), COPY_THREADS)
    for draft in unsent:
        draft.move_to(new.child(draft.address.key.removeprefix(old.prefix)))
    move_contents(old, copied, copy)


def _check_target_of_folder(old: Location, new: Location) -> None:
    if _contains(old, new):
        raise error(errno.EINVAL, new)
    if lookup.entry_at(new):
        raise error(errno.ENOTDIR, new)
    with contextlib.suppress(FileNotFoundError):
        if any(tree.entries(new, follow=False)):
            raise error(errno.ENOTEMPTY, new)
