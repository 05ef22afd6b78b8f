import fcntl
from typing import Any

from autopatch.base import log
from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function, draft_of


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
