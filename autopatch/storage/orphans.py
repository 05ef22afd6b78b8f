"""Spools whose owners have died. A process sends those of its descendants, and tells of the others.

Pools, DataLoaders and launchers end their children with SIGTERM. A handler for it would keep a child that is stuck in
native code from dying, so the work falls to the parent. It may never use a bucket itself, so this module imports the
rest of storage only once there is a spool to look at.
"""

import contextlib
import os
import sys
import threading
import time

from autopatch.storage import processes, workspace

ANCESTORS = "ancestors"  # a file in each spool
_DYING_SECONDS = 1  # a child that was signalled just before the exit may need a moment

_lock = threading.RLock()  # nobody is to use the bucket, or exit, while another thread is still sending
_reaped = 0
_has_swept = False


def before_using_a_bucket() -> None:
    """What a child wrote comes before whatever its parent then reads, writes or deletes."""
    send_if_reaped()
    workers = sys.modules.get("multiprocessing.process")
    if not (workers and workers.parent_process()):  # one line for the job, not one for each worker
        _sweep_once()


def send_if_reaped() -> None:
    global _reaped
    with _lock:
        if (count := processes.reaped_children()) != _reaped:
            _reaped = count
            send()


def send() -> bool:
    """Returns whether a descendant that is still alive has a spool."""
    if sys.is_finalizing():
        return False
    with _lock:
        folders = list(filter(_is_of_a_descendant, _spools()))
        if not folders:
            return False
        from autopatch.storage import recovery

        return not recovery.finish_for_children(folders)


def finish_at_exit() -> None:
    if processes.has_had_children():
        deadline = time.monotonic() + _DYING_SECONDS
        while send() and time.monotonic() < deadline:
            time.sleep(0.02)
        before_using_a_bucket()


def _spools() -> list[str]:
    with contextlib.suppress(OSError):
        return [entry.path for folder in workspace.existing_folders("spool") for entry in os.scandir(folder)]
    return []


def _is_of_a_descendant(folder: str) -> bool:
    try:
        with open(os.path.join(folder, ANCESTORS), "rb") as file:
            return not set(file.read().decode().split()).isdisjoint(processes.lineage()[:1])
    except OSError:
        return False


def _sweep_once() -> None:
    global _has_swept
    if not _has_swept:
        _has_swept = True
        if folders := _spools():
            from autopatch.storage import spool

            spool.sweep(folders)


def _after_fork() -> None:
    global _lock, _reaped
    _lock, _reaped = threading.RLock(), 0


os.register_at_fork(after_in_child=_after_fork)
