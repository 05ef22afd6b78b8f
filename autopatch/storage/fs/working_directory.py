"""A working directory in a bucket. The kernel needs a local one: a shadow, or the mapped folder itself."""

import contextlib
import errno
import stat
import threading
import time

from autopatch.base import claims, forks, log, shutdown, workspace
from autopatch.base.originals import os
from autopatch.storage import pending_writes, processes, threads
from autopatch.storage.errors import error
from autopatch.storage.fs import lookup, shadows, strays, tree
from autopatch.storage.fs.shadows import Shadow
from autopatch.storage.location import Location, mounts, remote_cwd
from autopatch.storage.writes.spool import UNSENT

_ROUND_SECONDS = 10

_shadow: Shadow | None = None
_claim: claims.Claim | None = None  # of a shadow that this process has made
_made: list[str] = []  # mapped folders that were not on the disk, outermost first
_watcher_lives = threading.Lock()


def local_folder(location: Location) -> str:
    """Where the kernel is to go for it. Raises what `chdir` does."""
    if not location.bucket or location.is_web:
        raise error(errno.ENOTSUP, location, "a working directory must be in a bucket")
    if not lookup.holds_keys(location):
        location = lookup.resolve(location)
        if not stat.S_ISDIR(lookup.stat(location).st_mode):
            raise error(errno.ENOTDIR, location)
    os.environ[workspace.STARTED_IN] = workspace.start_folder
    shutdown.at_exit(_finish)
    real = os.path.realpath(os.fsdecode(location.path)) + "/"
    if not location.links_followed and any(real.startswith(f"{mount.folders[-1]}/") for mount in mounts):
        with contextlib.suppress(OSError):  # then a shadow must do, in which `..` leads to the remote parent
            _make_folders(real[:-1])
            return real
    return _own_shadow().make_folder(location)


def _make_folders(path: str) -> None:
    if not os.path.isdir(path):
        _make_folders(os.path.dirname(path))
        with contextlib.suppress(FileExistsError):
            os.mkdir(path)
            _made.append(path)


def _remove_made_folders(in_use: str = "") -> None:
    for folder in _made[::-1]:
        with contextlib.suppress(OSError):  # native code has written there, which is reported
            if not f"{in_use}/".startswith(f"{folder}/") and not processes.others_work_in(folder):
                os.rmdir(folder)
                _made.remove(folder)


def _own_shadow() -> Shadow:
    global _claim
    if _shadow and os.path.isdir(_shadow.root):
        return _shadow
    if shadows.sweep():
        log.warning(UNSENT)
    _claim = claims.claim_new_folder(shadows.FOLDER)
    (shadow := Shadow(os.path.realpath(_claim.path))).start()
    return _use(shadow)


def _use(shadow: Shadow) -> Shadow:
    global _shadow
    if not _shadow:
        pending_writes.before_reading.append(_before_reading)
        pending_writes.before_writing.append(_before_changing)
        pending_writes.before_deleting.append(_before_changing)
        shutdown.at_exit(_finish)
    _shadow = shadow
    strays.ignored.append(shadow.root + "/")
    return shadow


def has_moved() -> None:
    """Into a bucket, out of one, or within one. A process that starts in a shadow joins it."""
    if remote_cwd and not _shadow and (shadow := Shadow.around(remote_cwd[0])):
        _use(shadow)
    _remove_made_folders(in_use="".join(remote_cwd))
    send()
    if _is_in_shadow() and _claim and _watcher_lives.acquire(blocking=False):
        threads.start("cwd", _send_periodically, in_background=True)


def _is_in_shadow() -> bool:
    return _shadow is not None and "".join(remote_cwd).startswith(f"{_shadow.root}/")


def _send_periodically() -> None:
    """The process may be killed, and the node's disk go with it."""
    while _is_in_shadow():
        time.sleep(_ROUND_SECONDS)
        send()
    _watcher_lives.release()


def send() -> None:
    """What native code has written. A failure here is tried again, for the last time at exit."""
    if _shadow and not threads.current.is_in_sdk:
        try:
            _shadow.send()
        except OSError as cause:
            log.warning(f"a file that native code wrote in the working directory is not uploaded yet: {cause}")


def make_folder(location: Location) -> None:
    """In the bucket, and also where native code would look for it."""
    try:
        tree.make_folder(location)
    finally:
        with contextlib.suppress(OSError):
            if _shadow and _is_in_shadow() and lookup.holds_keys(location):
                _shadow.make_folder(location)


def _before_reading(location: Location) -> None:
    if _shadow and location.bucket and not threads.is_ours():
        _shadow.send(location)


def _before_changing(location: Location) -> None:
    if _shadow and location.bucket and not threads.is_ours():
        _shadow.give_way(location)


def _finish() -> None:
    _remove_made_folders()
    if not _shadow:
        return
    cause = OSError(errno.EEXIST, "it would replace an object that the native code could not see")
    try:
        _shadow.send(open_too=True)
    except OSError as failure:
        cause = failure
    if not _claim:
        return  # whoever made the shadow reports what is left
    for spool in _shadow.spool_the_rest(whole=True):
        shutdown.fail(f"native code wrote {spool.location.url}, which was not uploaded: {spool.keep(cause)}")
    if lost := _shadow.outside_any_bucket():
        shutdown.fail(f"native code has written above the bucket, so these files stay local: {', '.join(lost)}")
    elif not processes.others_work_in(_shadow.root):
        _claim.delete()


def _after_fork() -> None:
    global _claim
    if _claim:
        _claim.release()
    _claim = None
    _made.clear()
    _watcher_lives._at_fork_reinit()  # type: ignore[attr-defined]


forks.in_child(_after_fork)
