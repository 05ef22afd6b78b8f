"""Spools whose owners have died. A process sends those of its descendants, and tells of the others.

Pools, DataLoaders and launchers end their children with SIGTERM. A handler for it would keep a child that is stuck in
native code from dying, so the work falls to the parent. It may never use a bucket itself, so this module imports the
rest of storage only once there is a spool to look at.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from autopatch.base import forks, workspace
from autopatch.base.originals import open, os
from autopatch.storage import processes

_DYING_SECONDS = 1  # a child that was signalled just before the exit may need a moment
_PATIENCE_SECONDS = 600

_lock = threading.RLock()  # nobody is to use the bucket, or exit, while another thread is still sending
_reaped = 0
_has_swept = False


def before_using_a_bucket() -> None:
    """What a child wrote comes before whatever its parent then reads, writes or deletes."""
    send_if_one_has_died()
    workers = sys.modules.get("multiprocessing.process")
    if not (workers and workers.parent_process()):  # one line for the job, not one for each worker
        _sweep_once()


def send_if_one_has_died() -> None:
    global _reaped
    with _only_sender():
        if (count := processes.reaped_children()) != _reaped or processes.has_zombies():
            _reaped = count
            send()


def send() -> bool:
    """Returns whether a descendant that is still alive has a spool."""
    global _has_swept
    if sys.is_finalizing():
        return False
    with _only_sender():
        folders = list(filter(_is_of_a_descendant, _spools()))
        if not folders:
            return False
        from autopatch.storage.writes import recovery

        all_dead = recovery.finish_for_children(folders)
        _has_swept |= all_dead and any(map(os.path.exists, folders))  # `recover` has just been named
        return not all_dead


def finish_at_exit() -> None:
    if processes.has_had_children():
        deadline = time.monotonic() + _DYING_SECONDS
        while send() and time.monotonic() < deadline:
            time.sleep(0.02)
        before_using_a_bucket()


@contextlib.contextmanager
def _only_sender() -> Iterator[None]:
    """Not for ever: the thread that is sending may be waiting for this one, if that is `async-save`'s."""
    lock = _lock  # a fork replaces it
    is_held = lock.acquire(timeout=_PATIENCE_SECONDS)
    try:
        yield
    finally:
        if is_held:
            lock.release()


def _spools() -> list[str]:
    with contextlib.suppress(OSError, ImportError):  # a program that uses no bucket must not fail of this
        return [entry.path for folder in workspace.existing_folders("spool") for entry in os.scandir(folder)]
    return []


def _is_of_a_descendant(folder: str) -> bool:
    try:
        with open(os.path.join(folder, processes.ANCESTORS), "rb") as file:
            return not set(file.read().decode().split()).isdisjoint(processes.lineage()[:1])
    except OSError:
        return False


def _sweep_once() -> None:
    global _has_swept
    if not _has_swept:
        _has_swept = True
        if folders := _spools():
            from autopatch.storage.writes import database_spool, spool

            spool.sweep(folders, database_spool.adopt)


def _after_fork() -> None:
    global _lock, _reaped
    _lock, _reaped = threading.RLock(), 0


forks.in_child(_after_fork)
