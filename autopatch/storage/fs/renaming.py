"""A rename is a copy and then a delete, of the version that was copied and of no other."""

import contextlib
import errno
import stat
import time
from collections.abc import Callable, Iterator
from typing import Any

from autopatch.base.originals import fcntl, os, shutil
from autopatch.storage.errors import (
    check_writable,
    error,
    ignoring,
    means_changed,
    means_no_object,
    with_note,
)
from autopatch.storage.fs import leases, links, lookup, tree
from autopatch.storage.fs.copying import copy_file, copy_object, copy_to_disk, file_at, same_server
from autopatch.storage.inodes import inode_in, inode_of, open_descriptors
from autopatch.storage.location import Location, locate
from autopatch.storage.stores import address, objects, server_of, store_of
from autopatch.storage.stores.protocol import Object
from autopatch.storage.workers import for_each
from autopatch.storage.writes import drafts
from autopatch.storage.writes.appending import APPENDED
from autopatch.storage.writes.upload import writers_of

_COPY_THREADS = 16
_COMPETE_SECONDS = 300  # with processes that keep writing to the source
_MOST_REFUSALS = 3  # of a version that has not changed
_BUSY_SECONDS = 5  # a log that has grown within this time may have an append under way
_APPEND_SECONDS = 0.5


def rename(source: Any, target: Any) -> None:
    """One of the paths may be local. Nothing is deleted until all of it has been copied."""
    old, new = locate(source, follow=False), locate(target, follow=False)
    with _naming_both(old.path if old else source, new.path if new else target):
        for location in filter(None, (old, new)):
            check_writable(location)
            if location.ends_in_dots:
                raise error(errno.EBUSY, location)
        try:
            _rename_on_server(old, new) if old and new and same_server(old, new) else _move_across(source, target)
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


def check_may_move(source: Location) -> None:
    """Before anything is copied."""
    check_writable(source)
    try:
        objects.check_may_delete_beside(source)
    except PermissionError as cause:
        raise with_note(cause, "a rename is a copy and a delete, so nothing was changed") from None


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
    return _rename_on_server(old, new) if same_server(old, new) else _move_across(old.url, new.url)


def _rename_file(old: Location, new: Location) -> None:
    lookup.where_to_write(new, follow=False)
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

    _move_object(file_at(old, follow=False), copy)


def _move_object(version: Object, copy: Callable[[Object], object]) -> None:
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
        etag = store_of(location).put(location, body, {objects.TOMBSTONE: mark} | objects.OUR_OWN, version.etag).etag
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


def _move_contents(folder: Location, contents: list[Object], copy: Callable[[Object], object]) -> None:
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
                _move_object(version, copy)

    changed = [each for each in present if (each.location.key, each.etag) not in copied]
    try:
        tree.delete_contents([each for each in present if (each.location.key, each.etag) in copied])
    except PermissionError as cause:
        raise with_note(
            cause, "the folder has been copied, and some of its files are left under the old name"
        ) from None
    for_each(move, changed, _COPY_THREADS)
    tree.remove_emptied_folders(folder)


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

    for_each(copy_unless_changed, objects.everything_in(old), _COPY_THREADS)
    for draft in unsent:
        draft.move_to(new.child(draft.address.key.removeprefix(old.prefix)))
    _move_contents(old, copied, copy)


def _check_target_of_folder(old: Location, new: Location) -> None:
    if _contains(old, new):
        raise error(errno.EINVAL, new)
    if lookup.entry_at(new):
        raise error(errno.ENOTDIR, new)
    with contextlib.suppress(FileNotFoundError):
        if any(tree.entries(new, follow=False)):
            raise error(errno.ENOTEMPTY, new)


def _move_across(source: Any, target: Any) -> None:
    """Not EXDEV: a program that renames from /tmp into its output folder worked while both were on one disk."""
    source, target = os.fsdecode(source), os.fsdecode(target)
    if _is_open_for_writing(source):
        reason = "it is open for writing, and a move to other storage would lose what is written later; close it first"
        raise OSError(errno.EXDEV, reason)
    if remote := locate(source, follow=False):
        remote = lookup.resolve(remote, follow=False)
    is_folder = stat.S_ISDIR((lookup.stat(remote, follow=False) if remote else os.lstat(source)).st_mode)
    if is_folder:
        _check_is_empty(target)  # before a lease appears beside it
    claimed = [each for each in (remote, locate(target) if is_folder else None) if each]
    if not remote:
        with leases.held_on(*claimed):
            (_copy_folder_across if is_folder else _copy_across)(source, target)
        (shutil.rmtree if is_folder else os.unlink)(source)
        return
    if not remote.key:
        raise error(errno.EBUSY, remote, "a bucket cannot be renamed")
    check_may_move(remote)
    if is_folder:
        tree.check_listings_show_all(remote)

    def copy_late_entry(version: Object) -> None:
        path = os.path.join(target, version.location.key.removeprefix(remote.prefix))
        _make_folders(os.path.dirname(path))
        if not path.endswith("/") and not leases.is_lease(path):
            _copy_across(version.location.url, path)

    with leases.held_on(*claimed):
        if is_folder:
            contents = objects.everything_in(remote)
            _copy_folder_across(source, target)
            _move_contents(remote, contents, copy_late_entry)
        else:
            _move_object(file_at(remote, follow=False), lambda _: _copy_across(source, target))
    tree.keep_parent(remote)


def _check_is_empty(folder: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        if _entries(folder):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))


def _copy_folder_across(source: str, target: str) -> None:
    _check_is_empty(target)
    entries = _entries(source)
    _make_folders(target)
    for name, is_folder in entries:
        paths = os.path.join(source, name), os.path.join(target, name)
        try:
            (_copy_folder_across if is_folder else _copy_across)(*paths)
        except OSError as cause:  # as `copytree` does, or an entry's ENOENT would say that the folder is missing
            raise cause if isinstance(cause, shutil.Error) else shutil.Error([(*paths, str(cause))]) from None
    if not locate(target):
        os.utime(target, ns=(_mtime_ns(source),) * 2)


def _entries(folder: str) -> list[tuple[str, bool]]:
    remote = locate(folder)
    return list(tree.entries(remote)) if remote else [(each.name, each.is_dir()) for each in os.scandir(folder)]


def _make_folders(path: str) -> None:
    tree.make_folders(remote) if (remote := locate(path)) else os.makedirs(path, exist_ok=True)


def _mtime_ns(path: str) -> int:
    return (lookup.stat(remote) if (remote := locate(path)) else os.stat(path)).st_mtime_ns


def _is_open_for_writing(path: str) -> bool:
    """By this process: the file, or any file in the folder."""
    if remote := locate(path):
        return bool(drafts.at(remote) or drafts.inside(remote))
    inside = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    inodes = {inode_in(status) for status in map(os.lstat, [path, *inside])}
    return any(
        inode_of(each) in inodes and fcntl.fcntl(each, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        for each in open_descriptors()
    )


def _copy_across(source: str, target: str) -> None:
    origin, remote = locate(source, follow=False), locate(target, follow=False)
    status = lookup.stat(origin, follow=False) if origin else os.stat(source)
    text = links.read(lookup.resolve(origin, follow=False)) if origin and stat.S_ISLNK(status.st_mode) else None
    if remote and text:
        links.create(lookup.where_to_write(remote, follow=False), text, expect=None)
        return
    if remote:
        copy_file(source, remote, status.st_mtime_ns, is_move=True)
        return
    assert origin
    partial = os.path.join(os.path.dirname(target), f".autopatch-{os.urandom(6).hex()}")
    try:
        os.symlink(text, partial) if text else copy_to_disk(origin, partial)
        os.utime(partial, ns=(status.st_mtime_ns,) * 2, follow_symlinks=False)
        os.replace(partial, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)
