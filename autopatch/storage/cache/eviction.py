"""Keep the cache within its limit, least recently used out first."""

import contextlib
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from autopatch.base import workspace
from autopatch.base.originals import fcntl, open, os, shutil
from autopatch.base.workspace import NO_ROOM

_Result = TypeVar("_Result")
MAP, DATA = ".map", ".data"
_SCANS_PER_FILL = 100

_margin = 0


@dataclass
class Cached:
    stem: str
    data_files: list[str] = field(default_factory=list)
    size: int = 0  # on the disk
    last_used: float = 0


def entries() -> list[Cached]:
    """Least recently used first."""
    found: dict[str, Cached] = {}
    folder = workspace.folder("objects")
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(path)
            stem = os.path.join(folder, name.partition(".")[0])
            entry = found.setdefault(stem, Cached(stem))
            entry.size += status.st_blocks * 512
            if path == stem + MAP:
                entry.last_used = status.st_mtime
            else:
                entry.data_files.append(path)
    return sorted(found.values(), key=lambda entry: entry.last_used)


def make_room(needed: int) -> None:
    """Small additions are counted down from a margin, because a scan reads the whole folder."""
    global _margin
    _margin -= needed
    if _margin <= 0:
        trim(needed)


def trim(needed: int = 0) -> None:
    global _margin
    cached = entries()
    size = sum(entry.size for entry in cached)
    # The spool and the program need the disk too, so at least as much stays free as the cache takes.
    limit = min(workspace.cache_limit(), (size + shutil.disk_usage(workspace.folder("objects")).free) // 2)
    _margin = limit // _SCANS_PER_FILL
    excess = size + needed + _margin - limit
    for entry in cached:
        if excess <= 0:
            break
        if evict(entry):
            excess -= entry.size


def clear() -> list[Cached]:
    """Returns what was evicted."""
    return [entry for entry in entries() if evict(entry)]


def with_room(write: Callable[[], _Result], what: str | bytes) -> _Result:
    """Write to the cache's disk. If that is full, empty the cache and write again."""
    while True:
        try:
            return write()
        except OSError as cause:
            if cause.errno not in NO_ROOM or not clear():
                raise workspace.explain_full_disk(cause, what) from None


def evict(entry: Cached) -> bool:
    """False if the entry is in use."""
    descriptor = os.open(entry.stem + MAP, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not workspace.try_lock(descriptor) or not os.fstat(descriptor).st_nlink:
            return False
        if any(map(_is_open_or_mapped, entry.data_files)):
            return False
        for path in (*entry.data_files, entry.stem + MAP):  # the map last: it is the lock
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        return True
    finally:
        os.close(descriptor)


def _is_open_or_mapped(path: str) -> bool:
    """Native code maps cached files and takes no lock of ours, but Linux grants a write lease only to a sole user.

    Elsewhere such a file is evicted, which is safe: its mapping stays valid.
    """
    if not hasattr(fcntl, "F_SETLEASE"):
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease sends SIGIO, which would kill us
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as cause:
        return isinstance(cause, BlockingIOError)
    return False
