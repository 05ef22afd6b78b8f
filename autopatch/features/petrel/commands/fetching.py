"""Put on the disk what a program needs of a remote file or folder: its name, its size and time, or its content."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator

from autopatch.base import originals
from autopatch.storage.errors import ignoring, means_absent
from autopatch.storage.fs.staging import readable
from autopatch.storage.workers import for_each

Fill = Callable[[str, str], None]  # takes a remote path and its place on the disk

AT_ONCE = 16
_NOWHERE = ".autopatch-absent"  # the text of a link that dangles in the bucket might name a local file
disk = originals.os


def mirror(path: str, local: str, depth: float, fill: Fill) -> list[str]:
    """Returns the places of the files and folders. `path` itself may be a link, which is followed, or be missing."""
    if os.path.isdir(path):
        pairs = list(_walk(os.path.join(path, ""), local, depth))
    elif os.path.exists(path):
        disk.makedirs(disk.path.dirname(local), exist_ok=True)
        pairs = [(os.path.realpath(path) if os.path.islink(path) else path, local)]
    else:
        return []
    for_each(lambda pair: fill(*pair), pairs, AT_ONCE)
    return [place for _, place in pairs]


def mirror_behind_links(path: str, local: str, depth: float) -> None:
    """With content, for a program that follows links. In the copy they would miss what lies outside it."""
    for place in mirror(path, local, depth, with_content):
        if disk.path.islink(place):
            disk.remove(place)
            if os.path.exists(link := os.path.join(path, disk.path.relpath(place, local))):
                mirror_behind_links(link, place, depth)
            else:
                disk.symlink(_NOWHERE, place)


def _walk(folder: str, local: str, depth: float) -> Iterator[tuple[str, str]]:
    disk.makedirs(local, exist_ok=True)
    for entry in os.scandir(folder) if depth else ():
        place = disk.path.join(local, entry.name)
        yield from _walk(entry.path, place, depth - 1) if entry.is_dir() else [(entry.path, place)]
    yield folder, local


def name_only(path: str, local: str) -> None:
    """It takes no request."""
    if not disk.path.lexists(local):
        originals.open(local, "xb").close()
        disk.utime(local, ns=(0, 0))  # so that any write shows


def with_status(path: str, local: str) -> None:
    """The file is one hole."""
    _fill(path, local, lambda size: disk.truncate(local, size))


def with_content(path: str, local: str) -> None:
    def copy(_: int) -> None:
        with readable(path) as cached:
            originals.shutil.copyfile(cached, local)

    _fill(path, local, copy)


def _fill(path: str, local: str, write: Callable[[int], None]) -> None:
    if disk.path.lexists(local) and not disk.path.isdir(local):
        return  # another operand has named it too
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        disk.symlink(os.readlink(path), local)
    elif stat.S_ISREG(status.st_mode):
        name_only(path, local)
        write(status.st_size)
    disk.utime(local, ns=(status.st_mtime_ns,) * 2, follow_symlinks=False)


def link_to_cache(path: str, local: str) -> None:
    """A second name for the cache's file, which takes no room, and outlasts its eviction. It must not be written to."""
    try:
        with ignoring(means_absent), readable(path) as cached, contextlib.suppress(FileExistsError):
            try:
                disk.link(cached, local)
            except PermissionError:  # this disk has no hard links
                originals.shutil.copyfile(cached, local)
    except IsADirectoryError:
        disk.makedirs(local, exist_ok=True)
