"""The private folder on this node that holds the cache, the spool and scratch files.

`tempfile` is not used: its first call fixes the program's temporary folder, under a lock that a fork can leave held.
"""

import contextlib
import errno
import mmap
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from autopatch.base import log, settings
from autopatch.base.originals import fcntl, open, os, shutil

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_VARIABLE = "AUTOPATCH_CACHE_DIR"
_TTL = "AUTOPATCH_CACHE_TTL"
_DEFAULT_LIMIT = 50 * 10**9
_COPY = "copy-"  # begins the name of a scratch file
_PROBE = 2**16  # a disk may refuse a write while it has a few blocks left
_absolute: dict[str, str] = {}  # a relative setting must not follow the program's `chdir`
_tables: dict[str, tuple[int, mmap.mmap]] = {}  # by path, with the inode

# Relative settings count from where the program started. A child that starts in a bucket is told where that was.
STARTED_IN = "_AUTOPATCH_STARTED_IN"
start_folder = ""

# Storage replaces this with its own test, which knows the other spellings and the mapped folders.
is_remote: Callable[[str], object] = lambda path: "://" in path  # noqa: E731


def chosen_limit() -> int:
    return settings.size("AUTOPATCH_CACHE_SIZE", _DEFAULT_LIMIT)


def chosen_ttl() -> float:
    return settings.seconds(_TTL)


def chosen_root() -> str:
    """Empty if the variable is not set."""
    chosen = settings.path(_VARIABLE)
    if chosen and is_remote(os.path.join(start_folder, chosen)):
        raise settings.SettingError(_VARIABLE, "a folder on a local disk")
    return chosen and _resolve(chosen)


def cache_limit() -> int:
    try:
        return chosen_limit()
    except settings.SettingError as error:
        log.warning(str(error))
        return _DEFAULT_LIMIT


def cache_ttl() -> float:
    return _ttl_for(os.environ.get(_TTL))


@cache
def _ttl_for(setting: str | None) -> float:
    """Every open asks."""
    try:
        return chosen_ttl()
    except settings.SettingError as error:
        log.warning(str(error))
        return 0


def _resolve(path: str) -> str:
    return _absolute.get(path) or _absolute.setdefault(path, os.path.abspath(os.path.join(start_folder, path)))


def _roots() -> list[str]:
    """Where the folder may be, the best place first."""
    try:
        if chosen := chosen_root():
            return [chosen]
    except settings.SettingError as error:
        log.warning(str(error))
    # A container's user often has no home to write to.
    spare = [each for each in (settings.path("TMPDIR"), "/tmp", "/var/tmp") if each and not is_remote(each)]
    roots = [_resolve(f"{each}/autopatch") for each in spare]
    with contextlib.suppress(RuntimeError):  # or none at all
        roots.insert(0, _platformdirs().user_cache_dir("autopatch"))
    return roots


@cache
def _platformdirs() -> Any:
    """Imported at first use, and kept: the last finalizers can import nothing."""
    import platformdirs

    return platformdirs


def folder(name: str) -> str:
    """One of our folders, made if need be. Users who share a cache directory each get their own part of it."""
    for root in _roots():
        try:
            return _private_folder(root, name)
        except OSError as cause:
            # Not ENOENT, which callers would take for a missing object.
            number = cause.errno if cause.errno in (errno.EACCES, errno.ENOSPC, errno.EROFS) else errno.EIO
            reason = cause.strerror
    raise OSError(number, f"cannot use the cache folder ({reason}); set {_VARIABLE} to another", root)


def known_folder(name: str) -> str:
    """As `folder`, with no system call after the first. So it may have been deleted since."""
    return _folder_for(name, os.environ.get(_VARIABLE))


@cache
def _folder_for(name: str, setting: str | None) -> str:
    return folder(name)


def open_in(name: str, path: str, flags: int) -> int:
    """A descriptor of a file in one of our folders. If it is to be created, so is its subfolder."""
    try:
        return os.open(f"{known_folder(name)}/{path}", flags, 0o600)
    except FileNotFoundError:
        if not flags & os.O_CREAT:
            raise
    path = f"{folder(name)}/{path}"
    with contextlib.suppress(FileExistsError):
        os.mkdir(os.path.dirname(path))
    return os.open(path, flags, 0o600)


def shared_table(name: str, size: int, first_content: Callable[[int], bytes]) -> mmap.mmap:
    """A file in one of our folders that all processes map. It is made, or mapped anew, if it has been deleted.

    Each system call lets another thread run, which costs a data set's reader more than the call itself.
    """
    inode, table = _tables.get(path := f"{known_folder(name)}/table", (0, None))
    with contextlib.suppress(FileNotFoundError):
        if table is not None and (found := os.stat(path)).st_ino == inode and found.st_size == size:
            return table
    descriptor = open_in(name, "table", os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if (status := os.fstat(descriptor)).st_size < size and os.pwrite(descriptor, first_content(size), 0) < size:
            raise full_disk(path)
        _tables[path] = status.st_ino, (table := mmap.mmap(descriptor, size))
        return table
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # the mapping would keep it
        os.close(descriptor)


def existing_folders(name: str) -> Iterator[str]:
    """Each such folder that this user has, wherever another process found room for it. Makes none."""
    for root in dict.fromkeys(_roots()):
        mine = _users_part(root)
        if os.path.isdir(path := os.path.join(mine, name)) and os.lstat(mine).st_uid == os.geteuid():
            yield path


def _users_part(root: str) -> str:
    return os.path.join(root, f"user-{os.geteuid()}")


def _private_folder(root: str, name: str) -> str:
    mine = _users_part(root)
    path = os.path.join(mine, name)
    if not os.path.isdir(path):
        os.makedirs(mine, mode=0o700, exist_ok=True)
        os.makedirs(path, mode=0o700, exist_ok=True)
    found = os.lstat(mine)
    if found.st_uid != os.geteuid():
        raise OSError(errno.EACCES, f"{mine} belongs to another user")
    if found.st_mode & 0o077:
        os.chmod(mine, 0o700)
    return path


def explain_full_disk(cause: OSError, what: str | bytes) -> OSError:
    return full_disk(what, cause.errno) if cause.errno in NO_ROOM else cause


def full_disk(what: str | bytes, number: int = errno.ENOSPC) -> OSError:
    where = os.path.dirname(os.path.dirname(folder("objects")))
    advice = f"free some (see `autopatch cache`), or set {_VARIABLE}"
    return OSError(number, f"no space left in the cache folder {where}; {advice}", what)


def free_bytes(path: str) -> int:
    """On the disk of a file of ours, at most: some of them may be reserved for root."""
    status = os.statvfs(os.path.dirname(path))
    return status.f_bfree * status.f_frsize if status.f_blocks else sys.maxsize  # a tmpfs without a size has none


def is_full() -> bool:
    """Only writing shows a quota."""
    try:
        os.close(nameless_file(bytes(_PROBE)))
    except OSError as cause:
        return cause.errno in NO_ROOM
    return False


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
        path = os.path.join(folder(parent), os.urandom(6).hex())
        os.mkdir(path, 0o700)
        if claimed := claim(path):  # else another process has swept it up already
            return claimed


def subfolders(name: str) -> list[str]:
    return [entry.path for entry in os.scandir(folder(name)) if entry.is_dir()]


def sweep_scratch() -> None:
    for abandoned in filter(None, map(claim, subfolders("scratch"))):
        abandoned.delete()
    for entry in (entry for entry in os.scandir(folder("scratch")) if entry.name.startswith(_COPY)):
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
    with open(open_in("scratch", name, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH)
            file.write(content)
            file.flush()
            yield f"{known_folder('scratch')}/{name}"
        finally:
            with contextlib.suppress(FileNotFoundError):
                if os.getpid() == owner:
                    os.unlink(f"{known_folder('scratch')}/{name}")


@cache
def _sweep_once(process: int) -> None:
    sweep_scratch()


def nameless_file(content: bytes = b"", flags: int = os.O_RDONLY) -> int:
    """A descriptor of a file that vanishes when it is closed."""
    path = os.path.join(folder("scratch"), os.urandom(12).hex())
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        return os.open(path, flags)
    finally:
        os.unlink(path)


def reserve(descriptor: int, wanted: range) -> None:
    """A full disk is an error here, and would be SIGBUS when a mapping is written."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, wanted.start, len(wanted))
    elif os.fstat(descriptor).st_size < wanted.stop:
        os.ftruncate(descriptor, wanted.stop)
