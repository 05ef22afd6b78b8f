"""Locks that show whether the process that owns a file or folder of the workspace is still alive."""

from collections.abc import Iterator

from autopatch.base import workspace
from autopatch.base.originals import fcntl, os, shutil


def try_lock(descriptor: int) -> bool:
    """Take an exclusive lock if nobody holds one of any kind. The kernel drops it when its holder dies."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Claim:
    """A folder that this process has locked, so that others can tell when its owner has died."""

    def __init__(self, path: str, descriptor: int) -> None:
        self.path = path
        self._descriptor: int | None = descriptor

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.release()


def claim(path: str) -> Claim | None:
    """None if the folder is gone, or a living process has claimed it."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return None
    if try_lock(descriptor) and os.path.isdir(path):
        return Claim(path, descriptor)
    os.close(descriptor)
    return None


def claim_new_folder(parent: str) -> Claim:
    while True:
        path = os.path.join(workspace.folder(parent), os.urandom(6).hex())
        os.mkdir(path, 0o700)
        if claimed := claim(path):  # else another process has swept it up already
            return claimed


def abandoned(parent: str) -> Iterator[Claim]:
    """Claims, one by one, each folder whose owner has died."""
    return filter(None, map(claim, subfolders(parent)))


def subfolders(name: str) -> list[str]:
    return [entry.path for entry in os.scandir(workspace.folder(name)) if entry.is_dir()]
