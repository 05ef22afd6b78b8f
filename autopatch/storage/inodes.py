"""Which local files this process has open or mapped, also through native code."""

from autopatch.base.originals import open, os

Inode = tuple[int, int]  # with its device


def inode_in(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def inode_of(descriptor: int) -> Inode | None:
    try:
        return inode_in(os.fstat(descriptor))
    except (OSError, TypeError, OverflowError):
        return None


def open_descriptors() -> list[int]:
    return list(map(int, os.listdir("/dev/fd"))) if os.path.isdir("/dev/fd") else []


def open_inodes() -> set[Inode | None]:
    return set(map(inode_of, open_descriptors()))


def is_spool_mapped(inode: Inode) -> bool:
    """Where the system does not say, it may be."""
    try:
        with open("/proc/self/maps", "rb") as file:
            return any(b" %d " % inode[1] in line and b"/spool/" in line for line in file)
    except OSError:
        return True
