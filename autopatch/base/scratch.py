"""Temporary files and folders in the workspace. What a killed process leaves is removed by the next."""

import contextlib
import time
from collections.abc import Iterator
from functools import cache

from autopatch.base import workspace
from autopatch.base.claims import abandoned, claim_new_folder, try_lock
from autopatch.base.originals import fcntl, open, os

_COPY = "copy-"  # begins the name of a scratch file
_PROBE = 2**16  # a disk may refuse a write while it has a few blocks left


def sweep_scratch() -> None:
    for claim in abandoned("scratch"):
        claim.delete()
    for entry in (entry for entry in os.scandir(workspace.folder("scratch")) if entry.name.startswith(_COPY)):
        with contextlib.suppress(FileNotFoundError), open(entry.path, "rb") as file:
            if entry.stat().st_mtime < time.time() - 60 and try_lock(file.fileno()):  # a new one is not locked yet
                os.unlink(entry.path)


@contextlib.contextmanager
def scratch_folder() -> Iterator[str]:
    """An empty folder. If the process is killed, the next caller removes it."""
    sweep_scratch()
    scratch, owner = claim_new_folder("scratch"), os.getpid()
    try:
        yield scratch.path
    finally:  # a forked child may get here while its parent still needs the files
        scratch.delete() if os.getpid() == owner else scratch.release()


@contextlib.contextmanager
def scratch_file(content: bytes, suffix: str) -> Iterator[str]:
    """As `scratch_folder`, but cheap enough for each sample of a data set."""
    _sweep_once(owner := os.getpid())
    name = f"{_COPY}{os.urandom(8).hex()}{suffix}"
    with open(workspace.open_in("scratch", name, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH)
            file.write(content)
            file.flush()
            yield f"{workspace.known_folder('scratch')}/{name}"
        finally:
            with contextlib.suppress(FileNotFoundError):
                if os.getpid() == owner:
                    os.unlink(f"{workspace.known_folder('scratch')}/{name}")


@cache
def _sweep_once(process: int) -> None:
    sweep_scratch()


def nameless_file(content: bytes = b"", flags: int = os.O_RDONLY) -> int:
    """A descriptor of a file that vanishes when it is closed."""
    path = os.path.join(workspace.folder("scratch"), os.urandom(12).hex())
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        return os.open(path, flags)
    finally:
        os.unlink(path)


def is_disk_full() -> bool:
    """Only writing shows a quota."""
    try:
        os.close(nameless_file(bytes(_PROBE)))
    except OSError as cause:
        return cause.errno in workspace.NO_ROOM
    return False
