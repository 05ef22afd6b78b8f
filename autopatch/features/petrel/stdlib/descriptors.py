"""The functions of `os` that work on the descriptor of a remote file."""

import fcntl
import os
from typing import Any

from autopatch.base import log, shutdown
from autopatch.engine.patch import Function, patch
from autopatch.storage import fs, writes
from autopatch.storage.fs.strays import before_creating
from autopatch.storage.location import locate_at
from autopatch.storage.writes import draft_of


@patch("os:open")
def open_descriptor(original: Function, /, path: Any, flags: Any, *args: Any, **kwargs: Any) -> Any:
    """Give real descriptors for remote files.

    Why: `tempfile`, `Path.touch` and lock files use them.
    """
    follow = type(flags) is int and not flags & (os.O_NOFOLLOW | os.O_EXCL)
    if not (location := locate_at(path, kwargs.get("dir_fd"), follow=follow)):
        if type(flags) is int and flags & os.O_CREAT:
            before_creating(path)
        return original(path, flags, *args, **kwargs)
    return fs.files.open_descriptor(location, flags)


@patch("os:close")
def close(original: Function, /, fd: Any) -> Any:
    """Upload a remote file when its descriptor is closed.

    Why: that is when the caller counts on its being written.
    """
    if not (type(fd) is int and (draft := draft_of(fd))):
        return original(fd)
    with draft.closing(fd):
        return original(fd)


@patch("os:write", "os:pwrite")
def write(original: Function, fd: Any, data: Any, /, *offset: Any) -> Any:
    """Write all the bytes to a remote file or raise, and keep a file that lacks some from being sent.

    Why: on a full cache disk the write is cut short without an error.
    """
    try:
        count = original(fd, data, *offset)
    except OSError:
        if not draft_of(fd):
            raise
        count = 0
    if (count == memoryview(data).nbytes and not shutdown.is_over) or not (draft := draft_of(fd)):
        return count
    count = draft.damage.write_rest(data, count, lambda rest, done: original(fd, rest, *(at + done for at in offset)))
    if shutdown.is_over:
        writes.draft_files.send_late_write(draft)
    return count


@patch("os:fsync", aliases=["os:fdatasync"])
def fsync(original: Function, /, fd: Any) -> Any:
    """Upload what has been written to a remote file so far.

    Why: after `fsync` the data must outlive this node.
    """
    draft = draft_of(fd)
    return draft.sync() if draft else original(fd)


@patch("os:ftruncate")
def ftruncate(original: Function, /, fd: Any, length: Any) -> Any:
    """Let a remote file that was opened for appending be cut.

    Why: otherwise only the new end of such a file is on this node.
    """
    if type(fd) is int and (draft := draft_of(fd)):
        draft.before_truncating(length)
    return original(fd, length)


@patch("fcntl:flock", "fcntl:lockf")
def warn_of_lock(original: Function, fd: Any, operation: Any, /, *args: Any) -> Any:
    """Warn that a lock on a remote file keeps no other process out.

    Why: each process locks its own copy, so the call succeeds and protects nothing.
    """
    if not (draft := draft_of(fd, readers_too=True)):
        return original(fd, operation, *args)
    if not operation & fcntl.LOCK_UN:
        log.warning(f"a bucket has no locks, so the lock on {draft.spool.location.url} keeps nobody out")
    return None  # the spool has its own use for locks on this descriptor
