"""Small files in the workspace that all of a user's processes map."""

import contextlib
import mmap
from collections.abc import Callable

from autopatch.base import workspace
from autopatch.base.originals import fcntl, os

_tables: dict[str, tuple[int, mmap.mmap]] = {}  # by path, with the inode


def shared_table(name: str, size: int, first_content: Callable[[int], bytes]) -> mmap.mmap:
    """The table of one of our folders. It is made, or mapped anew, if it has been deleted.

    Each system call lets another thread run, which costs a data set's reader more than the call itself.
    """
    inode, table = _tables.get(path := f"{workspace.known_folder(name)}/table", (0, None))
    with contextlib.suppress(FileNotFoundError):
        if table is not None and (found := os.stat(path)).st_ino == inode and found.st_size == size:
            return table
    descriptor = workspace.open_in(name, "table", os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if (status := os.fstat(descriptor)).st_size < size and os.pwrite(descriptor, first_content(size), 0) < size:
            raise workspace.full_disk(path)
        _tables[path] = status.st_ino, (table := mmap.mmap(descriptor, size))
        return table
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # the mapping would keep it
        os.close(descriptor)
