"""Renames between a disk and a bucket, or between two servers. The bytes pass through this node."""

import contextlib
import errno
import stat
from typing import Any

from autopatch.base.originals import fcntl, os, shutil
from autopatch.storage.errors import (
    error,
)
from autopatch.storage.fs import destinations, leases, links, lookup, tree
from autopatch.storage.fs.copying import copy_file, copy_to_disk, file_at
from autopatch.storage.fs.moving import check_may_move, move_contents, move_object
from autopatch.storage.inodes import inode_in, inode_of, open_descriptors
from autopatch.storage.location import locate
from autopatch.storage.stores import objects
from autopatch.storage.stores.protocol import Object
from autopatch.storage.writes import drafts


def move_across(source: Any, target: Any) -> None:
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
            move_contents(remote, contents, copy_late_entry)
        else:
            move_object(file_at(remote, follow=False), lambda _: _copy_across(source, target))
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
        links.create(destinations.where_to_write(remote, follow=False), text, expect=None)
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
