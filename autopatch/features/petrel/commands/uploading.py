"""Make a bucket follow what a program has done to its local copy."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from autopatch.base import log, originals
from autopatch.features.petrel.commands import open_files
from autopatch.features.petrel.commands.replacing import in_place_of
from autopatch.storage import fs
from autopatch.storage.errors import error, with_note
from autopatch.storage.location import Location
from autopatch.storage.workers import for_each
from autopatch.storage.writes.spool import Spool

_AT_ONCE = 16
disk = originals.os


class Signature(NamedTuple):
    """Changes when a file is written or replaced. That of a folder never does."""

    kind: int
    size: int = 0
    mtime_ns: int = 0
    inode: int = 0


def signature(path: str) -> Signature:
    status = disk.lstat(path)
    kind = stat.S_IFMT(status.st_mode)
    if kind == stat.S_IFDIR:
        return Signature(kind)
    return Signature(kind, status.st_size, status.st_mtime_ns, status.st_ino)


def send_changes(buckets: dict[str, Location], before: dict[str, Signature], *, is_whole: bool, follow: bool) -> None:
    """`buckets` are known by their local folders. Without `follow`, a file replaces a link of its name."""
    now = {path: signature(path) for top in buckets for path in _entries(top)}

    def location(path: str) -> Location:
        top = next(top for top in buckets if f"{path}/".startswith(f"{top}/"))
        return buckets[top].at(path[len(top) + 1 :])

    changed = {path: each.kind for path, each in now.items() if each != before.get(path)}
    _send_files({path: location(path) for path, kind in changed.items() if kind == stat.S_IFREG}, is_whole, follow)
    filled = set(map(disk.path.dirname, now))
    for path, kind in changed.items():
        if kind == stat.S_IFDIR and path not in filled:
            fs.tree.make_folders(location(path))
        elif kind not in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
            log.warning(f"{location(path).url} is left out, as a bucket has no pipes or devices")
    _send_links({path: location(path).url for path, kind in changed.items() if kind == stat.S_IFLNK}, is_whole)
    for path in sorted(before.keys() - now.keys() - buckets.keys(), reverse=True) if is_whole else ():
        open_files.check_none_at(location(path).url)
        (os.rmdir if before[path].kind == stat.S_IFDIR else os.remove)(location(path).url)


def _entries(top: str) -> Iterator[str]:
    for folder, folders, files in disk.walk(top):
        disk.chmod(folder, 0o700)  # an archive may have made it read-only
        yield from (disk.path.join(folder, name) for name in folders + files)


def _send_links(links: dict[str, str], may_replace: bool) -> None:
    """One that is refused does not keep out the others."""
    refusals = []
    for path, url in links.items():
        try:
            with in_place_of(url) if may_replace else contextlib.nullcontext(url) as name:
                os.symlink(disk.readlink(path), name)
        except OSError as cause:
            if cause.errno not in (errno.EEXIST, errno.EISDIR, errno.ENOTSUP):
                raise
            refusals.append(f"cannot create the link {url}: {cause.strerror}")
    if refusals:
        raise OSError("\n".join(refusals))


def _send_files(files: dict[str, Location], is_whole: bool, follow: bool) -> None:
    """After one failure the rest go straight to the spool: each would wait for the server as long."""
    failures: list[OSError] = []

    def send(path: str) -> None:
        spool = Spool.create(location := files[path])
        # The names of a file with several would share one time, which an upload changes.
        (originals.shutil.copy2 if disk.stat(path).st_nlink > 1 else disk.replace)(path, spool.data)
        disk.chmod(spool.data, 0o644)
        try:
            if failures:
                raise error(failures[0].errno or 0, location)
            spool.location = fs.destinations.where_to_write(location, follow=follow)
            if is_whole or not fs.lookup.is_file(spool.location):
                spool.update(closed=True, location=spool.location.url)
                spool.send()
            else:
                _hold_back(spool)
                return
        except OSError as cause:
            failures.append(spool.keep(cause, whole=is_whole))
        else:
            spool.discard()

    for_each(send, files, _AT_ONCE)
    if others := failures[1:]:
        raise with_note(failures[0], f"so is that of {len(others):,} more")
    if failures:
        raise failures[0]


def _hold_back(spool: Spool) -> None:
    problem = f"the program failed, so {spool.location.url} stays as it was"
    if spool.stamp().size:
        spool.leave_to_recover()
        spool.release()
        log.warning(f"{problem}; what it wrote is kept in {spool.data}")
    else:
        spool.discard()
        log.warning(problem)
