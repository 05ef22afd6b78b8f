"""The private folder on this node that holds the cache, the spool and scratch files.

`tempfile` is not used: its first call fixes the program's temporary folder, under a lock that a fork can leave held.
"""

import contextlib
import errno
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from autopatch.base import log, settings
from autopatch.base.originals import os

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_VARIABLE = "AUTOPATCH_CACHE_DIR"
_TTL = "AUTOPATCH_CACHE_TTL"
_DEFAULT_LIMIT = 50 * 10**9
_absolute: dict[str, str] = {}  # a relative setting must not follow the program's `chdir`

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


def reserve(descriptor: int, wanted: range) -> None:
    """A full disk is an error here, and would be SIGBUS when a mapping is written."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, wanted.start, len(wanted))
    elif os.fstat(descriptor).st_size < wanted.stop:
        os.ftruncate(descriptor, wanted.stop)
