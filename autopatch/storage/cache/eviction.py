"""Keep the cache within its limit.

What must be on the disk, such as a mapped checkpoint, pushes out the least recently used. A file that could as well be
read without the cache is only `admitted`, and never in place of what its own job uses: under a shuffle, each sample
would push out one that is due sooner than itself.
"""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from autopatch.base import claims, forks, workspace
from autopatch.base.originals import fcntl, open, os, shutil
from autopatch.base.workspace import NO_ROOM
from autopatch.storage import processes
from autopatch.storage.cache import records

_Result = TypeVar("_Result")
MAP, DATA = ".map", ".data"
_SCANS_PER_FILL = 100
_HOUR, _DAY = 3600, 86400
_MISSES_OF_NEW_DATA = 32  # in a row. They show that the cache is not full of this job's data set.
_IDLE_FACTOR = 50  # after a scan that found no room, this many times its duration passes before the next

_lock = threading.RLock()
forks.in_child(_lock._at_fork_reinit, forks.Stage.LOCKS)  # type: ignore[attr-defined]
_margin = 0  # bytes that this process may add before it scans again
_room_for_records = 0  # what the entries left at that scan
_misses = 0
_next_scan = 0.0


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


def note_hit() -> None:
    global _misses
    _misses = 0


def admits(size: int) -> bool:
    """Makes room for a file that the cache lacked, if it is to be kept."""
    global _margin, _misses, _next_scan
    with _lock, contextlib.suppress(OSError):  # a cache that is no use keeps nothing
        _misses += 1
        if size >= _margin or records.total_size() + size > _room_for_records:
            is_new_data = _misses >= _MISSES_OF_NEW_DATA or size > records.SMALL
            if (started := time.monotonic()) < _next_scan and _misses != _MISSES_OF_NEW_DATA:
                return False
            idle_since = time.time() - (0 if is_new_data else _HOUR)
            if not trim(size, max(min(processes.job_started(), idle_since), time.time() - _DAY)):
                _next_scan = started + _IDLE_FACTOR * (time.monotonic() - started)
                return False
            _next_scan = 0
        else:
            _margin -= size
        return True
    return False


def trim(needed: int = 0, used_before: float = math.inf) -> bool:
    """Returns whether there is room now."""
    global _margin, _room_for_records
    cached = entries()
    in_entries, in_records = sum(entry.size for entry in cached), records.total_size()
    # The spool and the program need the disk too, so at least as much stays free as the cache takes.
    free = shutil.disk_usage(workspace.folder("objects")).free
    limit = min(workspace.cache_limit(), (in_entries + in_records + free) // 2)
    wanted = limit - needed - limit // _SCANS_PER_FILL
    for entry in cached:
        if in_entries + in_records <= wanted or entry.last_used >= used_before:
            break
        in_records -= records.sweep(in_entries + in_records - wanted, entry.last_used)
        if in_entries + in_records > wanted and evict(entry):
            in_entries -= entry.size
    if in_entries + in_records > wanted:
        in_records -= records.sweep(in_entries + in_records - wanted, used_before)
    _margin, _room_for_records = limit // _SCANS_PER_FILL, limit - in_entries
    return in_entries + in_records + needed <= limit


def clear() -> bool:
    """Returns whether anything was evicted."""
    return any([*map(evict, entries()), records.clear()])


def count_and_size() -> tuple[int, int]:
    """A large file's record belongs to its entry."""
    cached = entries()
    return len(cached) + records.count_small_files(), sum(entry.size for entry in cached) + records.total_size()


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
        if not claims.try_lock(descriptor) or not os.fstat(descriptor).st_nlink:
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
