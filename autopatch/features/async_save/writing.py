"""Put a snapshot in its place, so that the file is at all times the old one or the new one."""

import contextlib
import re
import stat
import sys
import time
from collections.abc import Callable
from functools import partial

from autopatch.base.originals import os, shutil
from autopatch.features.async_save import pending
from autopatch.features.async_save.snapshot import Snapshot
from autopatch.storage import fs
from autopatch.storage.location import locate

_HIDDEN = ".autopatch-save-"
_LEFTOVER = re.compile(rf"{re.escape(_HIDDEN)}[0-9a-f]{{12}}")
_DAY = 24 * 3600


def finish(snapshot: Snapshot, path: str, place: pending.Place) -> None:
    """In the background if the snapshot is large, and if that gives the file that torch would."""
    location = locate(path) if pending.is_remote(place) else None
    at_once = (
        partial(fs.local_copies.save, location, snapshot.write_to) if location else partial(snapshot.write_to, path)
    )
    can_wait = snapshot.is_large and not _is_pool_worker()
    if can_wait and (work := at_once if location else _through_temporary_file(snapshot, path)):
        pending.start(pending.Write(path, place, work))
    else:
        pending.wait_quietly(place)
        at_once()


def _is_pool_worker() -> bool:
    """A pool ends its workers with SIGTERM as soon as they have returned their results."""
    processes = sys.modules.get("multiprocessing.process")
    return bool(processes and processes.current_process().daemon)


def _through_temporary_file(snapshot: Snapshot, path: str) -> Callable[[], None] | None:
    """The work for the background. None if only writing in place does what torch would, or gives its error."""
    target = os.path.realpath(path)
    # Hidden, so that after a kill no script takes it for a checkpoint.
    folder = os.path.join(os.path.dirname(target), f"{_HIDDEN}{os.urandom(6).hex()}")
    # torch names the archive after the file, less its last suffix.
    name = os.path.basename(path)
    temporary = os.path.join(folder, f"{name.rpartition('.')[0] if '.' in name else name}.part")
    try:
        previous = os.stat(target) if os.path.lexists(target) else None
        if previous and not _may_replace(target, previous):
            return None
        os.mkdir(folder)
        os.close(os.open(temporary, os.O_WRONLY | os.O_CREAT, 0o666))
        if previous:
            os.chown(temporary, previous.st_uid, previous.st_gid)  # fails if it is another user's
            os.chmod(temporary, stat.S_IMODE(previous.st_mode))
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        return None
    return partial(_write_and_rename, snapshot, temporary, target)


def _may_replace(path: str, status: os.stat_result) -> bool:
    """Not if the program can reach the old file by another way: a hard link, or a descriptor as of a temporary file."""
    if not (stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and status.st_size and os.access(path, os.W_OK)):
        return False
    for descriptor in os.listdir("/dev/fd"):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(int(descriptor)), status):
                return False
    return True


def _write_and_rename(snapshot: Snapshot, temporary: str, target: str) -> None:
    try:
        snapshot.write_to(temporary)
        _sync(temporary)
        os.replace(temporary, target)
    finally:
        shutil.rmtree(os.path.dirname(temporary), ignore_errors=True)
    with contextlib.suppress(OSError):  # some file systems cannot sync a folder
        _sync(os.path.dirname(target))
    with contextlib.suppress(OSError):
        _remove_leftovers(os.path.dirname(target))


def _remove_leftovers(folder: str) -> None:
    """By age, because a lock says nothing of a writer on another node."""
    for name in os.listdir(folder):
        if _LEFTOVER.fullmatch(name) and os.stat(path := os.path.join(folder, name)).st_mtime < time.time() - _DAY:
            shutil.rmtree(path)


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
