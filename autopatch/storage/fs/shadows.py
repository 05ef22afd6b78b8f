"""The local folder that is a process's real working directory while it is in a bucket.

Its path ends like a location, `cwd/ID/tree/s3:/bucket/run`, so a Python child knows where it is. What native code
writes there is uploaded, and stays until the exit for native code to read again.
"""

import contextlib
import errno
import stat
import threading
from collections.abc import Iterator
from typing import Any

from autopatch.base import claims, log
from autopatch.base.originals import fcntl, open, os
from autopatch.storage import processes
from autopatch.storage.errors import error, means_changed
from autopatch.storage.fs import destinations, links, tree
from autopatch.storage.inodes import inode_in, open_inodes
from autopatch.storage.location import Location, locate_url
from autopatch.storage.stores import objects, server_of
from autopatch.storage.stores.protocol import ABSENT
from autopatch.storage.writes.json_files import read_json, write_json
from autopatch.storage.writes.spool import Spool
from autopatch.storage.writes.upload import Upload, size_for_one_piece

FOLDER = "cwd"
_RECORD = "sent.json"
_UNSEEN = "native code has written this file without seeing the object of that name, which therefore stays"

# For each path in the tree, its size and time when it was last dealt with, and the ETag that it got. None if refused.
Record = dict[str, list[Any]]


class _Thread(threading.local):
    is_sending = False


_this_thread = _Thread()


class Shadow:
    """Shared by a process and its descendants."""

    def __init__(self, root: str) -> None:
        self.root, self._tree = root, f"{root}/tree"

    @classmethod
    def around(cls, folder: str) -> "Shadow | None":
        parts = folder.split("/")  # the cache folder and the key may have a part called `tree` too
        roots = ("/".join(parts[:index]) for index, part in enumerate(parts) if part == "tree")
        return next((cls(root) for root in roots if os.path.isfile(f"{root}/{_RECORD}")), None)

    def start(self) -> None:
        write_json(f"{self.root}/{_RECORD}", {"files": {}, "endpoints": {}})

    def path_of(self, location: Location) -> str:
        return f"{self._tree}/{location.url.replace('://', ':/', 1)}"

    def make_folder(self, location: Location) -> str:
        with self._record() as record:
            record["endpoints"][_cluster(location)] = server_of(location).endpoint
            os.makedirs(self.path_of(location), exist_ok=True)
        return self.path_of(location)

    def send(self, below: Location | None = None, *, open_too: bool = False) -> None:
        """Upload what is new or has changed, and delete what native code has deleted since it was uploaded."""
        top = self.path_of(below) if below else self._tree
        if _this_thread.is_sending or not os.path.lexists(top):
            return
        with self._record() as record:
            files, changed = record["files"], self._changed(top, record["files"])
            still_open = set() if open_too or not changed else open_inodes()
            for path, status in changed:
                if path == top or inode_in(status) not in still_open:
                    _send_one(path, status, files)
            for path in [each for each in files if each.startswith(f"{top}/") and not os.path.lexists(each)]:
                _delete(path, files[path][2])
                del files[path]

    def give_way(self, location: Location) -> None:
        """Python is about to replace or delete it, so the local files would be out of date."""
        if _this_thread.is_sending or not os.path.lexists(top := self.path_of(location)):
            return
        self.send(location)
        with self._record() as record:
            for path, status in _files_below(top):
                if _is_sent(status, record["files"].get(path)):
                    os.unlink(path)
                    del record["files"][path]

    def spool_the_rest(self, *, whole: bool) -> Iterator[Spool]:
        """Move what has not been sent into the spool, for `autopatch recover`."""
        with self._record() as record:
            for path, status in _files_below(self._tree):
                known, location = record["files"].get(path), locate_url(path)
                if stat.S_ISREG(status.st_mode) and not _is_sent(status, known) and location and location.key:
                    spool = Spool.create(location.at(location.key))
                    spool.update(closed=whole, endpoint=record["endpoints"].get(_cluster(location), ""))
                    os.replace(path, spool.data)
                    yield spool

    def outside_any_bucket(self) -> list[str]:
        """Files that were written too far up, as to `../../name`."""
        return [path for path, _ in _files_below(self._tree) if not ((each := locate_url(path)) and each.key)]

    def _changed(self, top: str, files: Record) -> list[tuple[str, os.stat_result]]:
        return [(path, status) for path, status in _files_below(top) if files.get(path, [])[:2] != _stamp(status)]

    @contextlib.contextmanager
    def _record(self) -> Iterator[dict[str, Any]]:
        """Under a lock, which keeps out other threads and processes."""
        with open(f"{self.root}/lock", "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            record, _this_thread.is_sending = read_json(f"{self.root}/{_RECORD}"), True
            before = repr(record)
            try:
                yield record
            finally:
                _this_thread.is_sending = False
                if repr(record) != before:
                    write_json(f"{self.root}/{_RECORD}", record)
                fcntl.flock(lock, fcntl.LOCK_UN)  # a child that was forked meanwhile has the descriptor too


def _cluster(location: Location) -> str:
    return location.cluster if location.scheme == "s3" else f"{location.cluster}:{location.scheme}"


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_ctime_ns]


def _is_sent(status: os.stat_result, known: list[Any] | None) -> bool:
    return known is not None and known[:2] == _stamp(status) and known[2] is not None


def _files_below(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """With the links."""
    with contextlib.suppress(FileNotFoundError):
        status = os.lstat(top)
        if stat.S_ISDIR(status.st_mode):
            for name in os.listdir(top):
                yield from _files_below(f"{top}/{name}")
        elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield top, status


def _send_one(path: str, status: os.stat_result, files: Record) -> None:
    """Native code sees no objects, so it may have meant to add to one. Only an empty one, or our own, is replaced."""
    if not (location := locate_url(path)) or not location.key:
        return
    location = destinations.where_to_write(location.at(location.key), follow=False)
    present, ours = objects.head(location), files.get(path, [None] * 3)[2]
    try:
        if present and present.size and present.etag != ours:
            raise error(errno.ESTALE, location)
        etag: str | None = _upload(path, status, location, present.etag if present else ABSENT)
    except FileNotFoundError:
        if os.path.lexists(path):
            raise
        return
    except OSError as cause:
        if not means_changed(cause):
            raise
        log.warning(f"{location.url}: {_UNSEEN}")
        etag = None
    files[path] = [*_stamp(status), etag]


def _upload(path: str, status: os.stat_result, location: Location, expect: str) -> str:
    if stat.S_ISLNK(status.st_mode):
        return links.create(location, os.readlink(path), expect)
    whole = size_for_one_piece(location, status.st_size)
    with open(path, "rb") as file, Upload(location, expect=expect, size=status.st_size, in_one_piece=whole) as upload:
        upload.write_from(file.fileno(), range(status.st_size))
        return upload.commit()


def _delete(path: str, etag: str | None) -> None:
    if etag and (location := locate_url(path)) and (present := objects.head(location)) and present.etag == etag:
        objects.delete(location, etag)
        tree.keep_parent(location)


def sweep() -> int:
    """Remove the shadows of dead processes. Returns how many unsent files have gone into the spool."""
    count = 0
    for claim in claims.abandoned(FOLDER):
        shadow, is_started = Shadow(claim.path), os.path.exists(f"{claim.path}/{_RECORD}")
        if not processes.others_work_in(claim.path):
            for spool in shadow.spool_the_rest(whole=False) if is_started else ():
                spool.leave_to_recover()
                spool.release()
                count += 1
            if not shadow.outside_any_bucket():
                claim.delete()
        claim.release()
    return count
