"""Copying and renaming: within a cluster the server does it, and no byte passes through this node."""

import contextlib
import errno
import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterator
from typing import Any

from autopatch.storage import config, drafts, files, objects, tree
from autopatch.storage.client import request
from autopatch.storage.draft import inode_of
from autopatch.storage.errors import error
from autopatch.storage.location import Location, locate
from autopatch.storage.objects import Object
from autopatch.storage.upload import LARGEST_COPY, PART, Upload, copy_source, kept_headers
from autopatch.storage.workers import for_each

_COPY_THREADS = 16


def copy_file(source: Any, target: Location, mtime_ns: int | None = None) -> None:
    """`source` is any path. The copy's time is now, unless one is given."""
    remote = locate(source)
    if remote and _same_cluster(remote, target) and not drafts.holding_all_of(remote):
        version = _file_at(remote)
        _make_way(target)
        _copy_object(version, target, time.time_ns() if mtime_ns is None else mtime_ns)
        return
    with files.open_file(remote, "rb") if remote else open(source, "rb") as file:
        _make_way(target)
        with Upload(target, mtime_ns=mtime_ns) as upload:
            shutil.copyfileobj(file, upload, PART)
            upload.commit()


def set_mtime(location: Location, mtime_ns: int) -> None:
    """A folder's time follows from its contents."""
    if not tree.is_file(location):
        tree.stat(location)
        return
    for draft in drafts.at(location):
        draft.send()
    if (version := _file_at(location)).mtime_ns != mtime_ns:
        _copy_object(version, location, max(mtime_ns, 0))


def rename(source: Any, target: Any) -> None:
    """One of the paths may be local. Nothing is deleted until all of it has been copied."""
    old, new = locate(source), locate(target)
    with _naming_both(source, target):
        for location in filter(None, (old, new)):
            if location.ends_in_dots:
                raise error(errno.EBUSY, location)
        if old and new and _same_cluster(old, new):
            _rename_on_server(old, new)
        else:
            _move_across(source, target)


@contextlib.contextmanager
def _naming_both(source: Any, target: Any) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        if cause.errno:
            cause.filename, cause.filename2 = os.fspath(source), os.fspath(target)
        raise


def _same_cluster(one: Location, other: Location) -> bool:
    return config.address(one)[0] == config.address(other)[0]


def _file_at(location: Location) -> Object:
    version = objects.head(location) if location.key and not location.names_folder else None
    return version or tree.raise_not_a_file(location)


def _make_way(target: Location) -> None:
    tree.check_can_be_file(target)
    drafts.supersede(target)


def _copy_object(version: Object, target: Location, mtime_ns: int | None = None) -> None:
    """Without a time, the copy keeps the original's."""
    if version.size > LARGEST_COPY:
        version = version if version.headers else _file_at(version.location)
        kept_time = version.mtime_ns if mtime_ns is None else mtime_ns
        with Upload(target, mtime_ns=kept_time, headers=kept_headers(version)) as upload:
            upload.begin_with(version)
            upload.commit()
        return
    headers = copy_source(version)
    if mtime_ns is not None:
        headers |= kept_headers(version) | objects.mtime_header(mtime_ns) | {"x-amz-metadata-directive": "REPLACE"}
    request("PUT", target, headers=headers, server_work=version.size)


def _contains(folder: Location, location: Location) -> bool:
    return folder.bucket == location.bucket and location.key.startswith(folder.prefix)


def _rename_on_server(old: Location, new: Location) -> None:
    is_file = tree.is_file(old)
    if not is_file and not tree.is_folder(old):
        # A disk looks up both parents before it looks for the source.
        blocked = tree.is_folder(old.parent) and tree.is_below_file(new)
        tree.raise_missing(new if blocked else old, could_be_file=old.names_folder)
    if is_file and new.names_folder:
        raise error(errno.ENOTDIR, new)
    if config.address(old) == config.address(new):
        return
    if not old.key:
        raise error(errno.EBUSY, old, "a bucket cannot be renamed")
    if _contains(new, old):
        raise error(errno.ENOTEMPTY, new)
    with contextlib.ExitStack() as held:  # what went to the old key after its copy would be deleted with it
        for draft in sorted(drafts.at(old) + drafts.inside(old) + drafts.at(new), key=id):
            held.enter_context(draft.held_still())
        (_rename_file if is_file else _rename_folder)(old, new)
    if old.parent[1:3] != new.parent[1:3]:
        tree.keep_parent(old)


def _rename_file(old: Location, new: Location) -> None:
    tree.check_can_be_file(new)
    unsent = drafts.at(old)
    for draft in unsent:
        draft.send()
    replaced, version = drafts.at(new), _file_at(old)
    _copy_object(version, new, version.mtime_ns)
    for draft in replaced:
        draft.abandon()
    for draft in unsent:
        draft.move_to(new)
    objects.delete(old)


def _rename_folder(old: Location, new: Location) -> None:
    if _contains(old, new):
        raise error(errno.ENOTDIR if tree.is_below_file(new) else errno.EINVAL, new)
    _check_can_be_folder(new)
    unsent = drafts.inside(old)
    for draft in unsent:
        draft.send()

    def copy(version: Object) -> None:
        target = new.at(new.prefix + version.location.key.removeprefix(old.prefix))
        if version.size or not version.location.key.endswith("/"):
            _copy_object(version, target)
        elif target.key:
            objects.put_marker(target.at(target.key[:-1]))

    contents = objects.everything_in(old)
    for_each(copy, contents, _COPY_THREADS)
    for draft in unsent:
        draft.move_to(new.child(draft.address[2].removeprefix(old.prefix)))
    tree.delete_contents(contents)


def _check_can_be_folder(location: Location) -> None:
    with contextlib.suppress(FileNotFoundError):
        if any(tree.entries(location)):
            raise error(errno.ENOTEMPTY, location)


def _move_across(source: Any, target: Any) -> None:
    """Not EXDEV: a program that renames from /tmp into its output folder worked while both were on one disk."""
    source, target = os.fsdecode(source), os.fsdecode(target)
    if _is_open_for_writing(source):
        reason = "it is open for writing, and a move to other storage would lose what is written later; close it first"
        raise OSError(errno.EXDEV, reason)
    if not stat.S_ISDIR(os.lstat(source).st_mode):
        _copy_across(source, target)
        os.unlink(source)
        return
    if (remote := locate(source)) and not remote.key:
        raise error(errno.EBUSY, remote, "a bucket cannot be renamed")
    with contextlib.suppress(FileNotFoundError):
        if os.listdir(target):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
    if remote:
        tree.check_listings_show_all(remote)
    shutil.copytree(source, target, copy_function=_copy_across, dirs_exist_ok=True)
    shutil.rmtree(source)


def _is_open_for_writing(path: str) -> bool:
    """By this process: the file, or any file in the folder."""
    if remote := locate(path):
        return bool(drafts.at(remote) or drafts.inside(remote))
    inside = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    inodes = {(status.st_dev, status.st_ino) for status in map(os.lstat, [path, *inside])}
    descriptors = map(int, os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else ()
    return any(
        inode_of(each) in inodes and fcntl.fcntl(each, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        for each in descriptors
    )


def _copy_across(source: str, target: str) -> None:
    mtime_ns = os.stat(source).st_mtime_ns
    if remote := locate(target):
        copy_file(source, remote, mtime_ns)
        return
    partial = os.path.join(os.path.dirname(target), f".autopatch-{os.urandom(6).hex()}")
    try:
        shutil.copyfile(source, partial)
        os.utime(partial, ns=(mtime_ns, mtime_ns))
        os.replace(partial, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)
