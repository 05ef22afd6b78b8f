"""filelock asks `_acquire` to try once and to keep a descriptor if it has the lock. It does the waiting itself."""

import os
from typing import Any

from autopatch.base.scratch import nameless_file
from autopatch.compat.filelock import descriptor_of, set_descriptor
from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.location import locate

_leases: dict[int | None, Any] = {}  # by descriptor


@patch("filelock:UnixFileLock._acquire", "filelock:SoftFileLock._acquire")
def filelock_acquire(original: Function, self: Any, /) -> Any:
    """Let a lock in a bucket keep out every other process, on any node, until it is released or its holder dies.

    Why: each process would lock its own copy of the file.
    """
    if not (location := locate(self.lock_file)):
        return original(self)
    descriptor = nameless_file()
    lease = None
    try:
        lease = fs.leases.try_lock(fs.lookup.resolve(location.at(location.key), follow=False))
    finally:
        if not lease:
            os.close(descriptor)
    if lease:
        _leases[descriptor] = lease
        set_descriptor(self, descriptor)
    return None


@patch("filelock:UnixFileLock._release", "filelock:SoftFileLock._release")
def filelock_release(original: Function, self: Any, /) -> Any:
    """Release such a lock, and raise if it had been lost.

    Why: the work that it guarded may have met another process's.
    """
    descriptor = descriptor_of(self)
    if descriptor is None or not (lease := _leases.pop(descriptor, None)):
        return original(self)
    set_descriptor(self, None)
    os.close(descriptor)
    return fs.leases.unlock(lease)
