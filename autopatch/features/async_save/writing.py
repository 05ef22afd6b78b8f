"""Put a snapshot in its place, so that the file is at all times the old one or the new one."""

import contextlib
import os
import stat
from collections.abc import Callable
from functools import partial

from autopatch import storage
from autopatch.features.async_save import pending
from autopatch.features.async_save.snapshot import Snapshot
from autopatch.storage.location import locate


def finish(snapshot: Snapshot, path: str, place: pending.Place) -> None:
    """In the background if the snapshot is large, and if that gives the file that torch would."""
    location = locate(path) if pending.is_remote(place) else None
    at_once = (
        partial(storage.native.save, location, snapshot.write_to) if location else partial(snapshot.write_to, path)
    )
    if snapshot.is_large and (work := at_once if location else _through_temporary_file(snapshot, path)):
        pending.start(pending.Write(path, place, work))
    else:
        pending.wait_quietly(place)
        at_once()


def _through_temporary_file(snapshot: Snapshot, path: str) -> Callable[[], None] | None:
    """The work for the background. None if only writing in place does what torch would, or gives its error."""
    target = os.path.realpath(path)
    try:
        previous = os.stat(target) if os.path.lexists(target) else None
        if previous and not (stat.S_ISREG(previous.st_mode) and previous.st_nlink == 1 and os.access(target, os.W_OK)):
            return None
        # torch names the archive after the file, less its last suffix.
        name = os.path.basename(path)
        stem = name.rpartition(".")[0] if "." in name else name
        temporary = os.path.join(os.path.dirname(target), f"{stem}.autopatch-{os.urandom(4).hex()}")
        os.close(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if previous else 0o666))
    except OSError:
        return None
    try:
        if previous:
            os.chown(temporary, previous.st_uid, previous.st_gid)
            os.chmod(temporary, stat.S_IMODE(previous.st_mode))
    except OSError:  # it is another user's, and a rename would make it ours
        os.unlink(temporary)
        return None
    return partial(_write_and_rename, snapshot, temporary, target)


def _write_and_rename(snapshot: Snapshot, temporary: str, target: str) -> None:
    try:
        snapshot.write_to(temporary)
        _sync(temporary)
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
    with contextlib.suppress(OSError):  # some file systems cannot sync a folder
        _sync(os.path.dirname(target))


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
