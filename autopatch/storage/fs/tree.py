"""A bucket as a tree of folders. A folder exists if any key starts with its name and a slash."""

import contextlib
import errno
import hashlib
import stat as modes
import time
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NoReturn

from autopatch.base import log
from autopatch.base.originals import os
from autopatch.storage import pending_writes
from autopatch.storage.errors import (
    BAD_CREDENTIALS,
    NOT_UNDERSTOOD,
    error,
    ignoring,
    kind_of,
    means_absent,
    means_changed,
)
from autopatch.storage.fs import leases, listing_cache
from autopatch.storage.location import Location, mounts
from autopatch.storage.stores import address, objects, store_of
from autopatch.storage.stores.protocol import ABSENT, SECOND, Object
from autopatch.storage.writes import drafts
from autopatch.storage.writes.draft import State
from autopatch.storage.writes.upload import Upload

_DEVICE = 0x5333  # the letters S3, as every remote file's `st_dev`
_KEYS_FOR_FOLDER_TIME = 128
_TRIES_IN_CONFLICT = 20
_UNUSABLE_NAMES = ("", ".", "..")


def is_folder(location: Location) -> bool:
    if kind := listing_cache.kind_of(location):
        return kind == "folder"
    if not location.bucket or (location.key and drafts.inside(location)):
        return True
    return any(objects.pages(location, recursive=True, page_size=1)) or not location.key


def is_file(location: Location) -> bool:
    if not location.key or location.names_folder:
        return False
    kind = listing_cache.kind_of(location)
    return kind == "file" if kind else _file_size_and_time(location) is not None


def exists(location: Location) -> bool:
    return is_file(location) or is_folder(location)


def check(question: Callable[[Location], bool], location: Location) -> bool:
    """Answer as `os.path` does, except that "cannot tell" is an error: a False would restart a training run."""
    with ignoring(means_absent):
        return question(location)
    return False


def _file_size_and_time(location: Location) -> tuple[int, int] | None:
    for draft in drafts.at(location):
        with contextlib.suppress(FileNotFoundError):  # it has just been sent
            if draft.state is State.MAPPED or (draft.state is State.OPEN and draft.spool.has_unsent()):
                return draft.spool.stamp()
    version = objects.head(location)
    return version and (version.size, version.mtime_ns)


def stat(location: Location) -> os.stat_result:
    if location.key and not location.names_folder and (found := _file_size_and_time(location)):
        return _status(location, modes.S_IFREG | 0o644, *found)
    times = [0]
    if location.bucket:
        # Trainer deletes its checkpoints in the order of their folders' times.
        page = next(objects.pages(location, recursive=True, page_size=_KEYS_FOR_FOLDER_TIME), None)
        times = [each.mtime_ns for each in page.objects] if page else []
        for draft in drafts.inside(location):
            with contextlib.suppress(FileNotFoundError):
                times.append(draft.spool.stamp().mtime_ns)
    if location.key and not times:
        raise_missing(location, could_be_file=location.names_folder)
    return _status(location, modes.S_IFDIR | 0o755, 0, max(times, default=0))


def inode(location: Location) -> int:
    name = repr(address(location) if location.bucket else location.cluster)
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:7], "big")


def _status(location: Location, mode: int, size: int, mtime_ns: int) -> os.stat_result:
    fields = (mode, inode(location), _DEVICE, 1, os.geteuid(), os.getegid(), size, *[mtime_ns // SECOND] * 3)
    extras: dict[str, float] = {"st_blksize": 4096, "st_blocks": -(-size // 512), "st_rdev": 0}
    for name in ("st_atime", "st_mtime", "st_ctime"):
        extras |= {name: mtime_ns / SECOND, f"{name}_ns": mtime_ns}
    return os.stat_result(fields, extras)


def raise_missing(location: Location, *, could_be_file: bool = False) -> NoReturn:
    """ENOENT, or ENOTDIR if a file stands where the path needs a folder."""
    below_file = (could_be_file and is_file(location._replace(names_folder=False))) or is_below_file(location)
    raise error(errno.ENOTDIR if below_file else errno.ENOENT, location)


def is_below_file(location: Location) -> bool:
    while (location := location.parent).key and not is_folder(location):
        if is_file(location):
            return True
    return False


def if_allowed_to_list() -> ignoring:
    """Around checks that only make an error more exact. A policy may allow reading or writing, but not listing."""
    return ignoring(lambda cause: isinstance(cause, PermissionError) and kind_of(cause) != BAD_CREDENTIALS)


def check_can_be_file(location: Location) -> None:
    """Before writing. This also finds a wrong bucket, key or endpoint now, and not when the file is closed."""
    pending_writes.wait(pending_writes.before_writing, location)
    if not location.key:
        stat(location)
        raise error(errno.EISDIR, location)
    with if_allowed_to_list():
        if is_folder(location):
            raise error(errno.EISDIR, location)
        if is_below_file(location):
            raise error(errno.ENOTDIR, location)
    if location.names_folder:
        raise error(errno.EISDIR, location)


def entries(folder: Location) -> Iterator[tuple[str, bool]]:
    """Each name in a folder, and whether it is a folder. Raises at once if there is no such folder."""
    pending_writes.wait(pending_writes.before_reading, folder)
    if not folder.bucket:
        # A run without autopatch leaves a local folder `s3:`. A walk of its parent must not go on into every bucket.
        if not os.fsdecode(folder.path).endswith("://"):
            raise error(errno.ENOTSUP, folder, "to list the buckets, write s3://")
        return ((name, True) for name in store_of(folder).buckets(folder))
    if (remembered := listing_cache.current.get()) and remembered.url == folder.url:
        return iter(remembered.is_folder.items())
    unsent = [draft.address.key for draft in drafts.inside(folder)]
    pages = objects.pages(folder, recursive=False)
    first = next(pages, None)
    if not first and not unsent and folder.key:
        raise_missing(folder, could_be_file=True)
    listed = (
        [each.location.key for each in page.objects] + page.folders for page in chain(filter(None, [first]), pages)
    )
    return _named(folder, chain(unsent, chain.from_iterable(listed)))


def _named(folder: Location, keys: Iterator[str]) -> Iterator[tuple[str, bool]]:
    seen: dict[str, str] = {}
    for key in keys:
        name, slash, _ = key.removeprefix(folder.prefix).partition("/")
        if key == folder.prefix or seen.get(name) == slash or (not slash and leases.is_lease(name)):
            continue
        if name in seen:
            log.warning(f"{folder.child(name).url} is both a file and a folder; listings show only one of them")
            continue
        if name in _UNUSABLE_NAMES or not key.startswith(folder.prefix):
            log.warning(f"{folder.url} holds keys that no path can name, such as {key!r}; listings leave them out")
            continue
        seen[name] = slash
        yield name, bool(slash)


def check_listings_show_all(folder: Location) -> None:
    """Before a folder is copied by its listings and then deleted."""
    keys = {each.location.key.removeprefix(folder.prefix) for each in objects.everything_in(folder)} - {""}
    for key in sorted(keys):
        below_file = any(key[:at] in keys for at, letter in enumerate(key) if letter == "/")
        if below_file or any(name in _UNUSABLE_NAMES for name in key.removesuffix("/").split("/")):
            reason = f"listings leave out the key {folder.prefix + key!r}, so moving the folder would lose it"
            raise error(errno.EINVAL, folder, reason)


def make_folder(location: Location) -> None:
    if exists(location._replace(names_folder=False)):
        raise error(errno.EEXIST, location)
    is_mount = any(mount.remote == location.url for mount in mounts)  # the program cannot name its parent
    if location.parent.key and not is_mount and not is_folder(location.parent):
        raise_missing(location)
    _create_marker(location)


def make_folders(location: Location) -> None:
    """As `os.makedirs` with `exist_ok`."""
    if location.parent.key and not exists(location.parent):
        make_folders(location.parent)
    try:
        make_folder(location)
    except FileExistsError:
        if not is_folder(location):
            raise


def _create_marker(folder: Location) -> None:
    """The server decides, so `mkdir` works as a lock between nodes."""
    for tries_left in reversed(range(_TRIES_IN_CONFLICT)):
        try:
            with Upload(folder._replace(key=folder.prefix), expect=ABSENT) as upload:
                upload.commit()
            return
        except OSError as cause:
            if kind_of(cause) == NOT_UNDERSTOOD:
                objects.put_marker(folder)
                return
            if not means_changed(cause):
                raise
        # AWS also refuses while the winner's request is still under way, and `makedirs` would then find no folder.
        if not tries_left or is_folder(folder):
            raise error(errno.EEXIST, folder)
        time.sleep(0.1)


def remove_folder(location: Location) -> None:
    if not location.key:
        stat(location)
        raise error(errno.EBUSY, location, "a bucket is not removed as a folder is")
    if location.ends_in_dots:
        raise error(errno.EINVAL, location)
    if drafts.inside(location):
        raise error(errno.ENOTEMPTY, location)
    hidden = []
    for key in _keys_in(location, page_size=2):
        if key != location.prefix and not leases.is_lease(key):
            raise error(errno.ENOTEMPTY, location)
        hidden.append(key)
    if not hidden:
        raise_missing(location, could_be_file=True)
    for key in reversed(hidden):
        objects.delete(location._replace(key=key))
    keep_parent(location)


def _keys_in(folder: Location, page_size: int) -> Iterator[str]:
    pages = objects.pages(folder, recursive=True, page_size=page_size)
    return (each.location.key for page in pages for each in page.objects)


def remove_file(location: Location) -> None:
    pending_writes.wait(pending_writes.before_deleting, location)
    if not is_file(location):
        raise_not_a_file(location)
    for draft in drafts.at(location):
        draft.abandon()
    objects.delete(location)
    keep_parent(location)


def raise_not_a_file(location: Location) -> NoReturn:
    with if_allowed_to_list():
        if is_folder(location):
            raise error(errno.EISDIR, location)
        raise_missing(location, could_be_file=location.names_folder)
    raise error(errno.ENOENT, location)


def remove_tree(location: Location) -> None:
    """Of a bucket, everything in it."""
    pending_writes.wait(pending_writes.before_deleting, location)
    if not location.bucket:
        raise error(errno.EBUSY, location, "refusing to empty every bucket")
    unsent = drafts.inside(location)
    for draft in unsent:
        draft.abandon()
    contents = objects.everything_in(location)
    if location.key and not contents and not unsent:
        raise_missing(location, could_be_file=True)
    delete_contents(contents)
    keep_parent(location)


def delete_contents(contents: list[Object]) -> None:
    if locations := [each.location for each in reversed(contents)]:  # a folder's marker after its files
        store_of(locations[0]).delete_many(locations)


def keep_parent(location: Location) -> None:
    """A folder outlives its last entry, so one that had no marker gets one."""
    with if_allowed_to_list():
        if location.parent.key and all(map(leases.is_lease, _keys_in(location.parent, page_size=1))):
            objects.put_marker(location.parent)
