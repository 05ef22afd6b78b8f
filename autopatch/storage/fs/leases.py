"""Exclusion among all nodes: a small hidden object beside a name, created on condition and renewed until it is deleted.

A lock is one. So is the right to rename a name, which programs do in order to claim a file. MinIO and Ceph cannot
delete on a condition, so several processes could otherwise each copy the file and each delete it.
"""

import contextlib
import errno
import hashlib
import threading
import time
from collections.abc import Iterator

from autopatch.base import forks, log, shutdown
from autopatch.base.originals import os
from autopatch.storage import pending_writes, processes, threads
from autopatch.storage.errors import error, ignoring, means_changed
from autopatch.storage.location import Location
from autopatch.storage.stores import address, objects
from autopatch.storage.stores.protocol import ABSENT, Object
from autopatch.storage.writes import drafts
from autopatch.storage.writes.upload import Upload

_RENAME, _LOCK = ".autopatch-rename-", ".autopatch-lock-"
_HOLDER = "meta:autopatch-holder"
_LONGEST_PAUSE = 1
_QUIET_SECONDS = 10

_renaming: set[object] = set()
_locks: dict["Lease", Location] = {}  # with the name that the program locked


def is_lease(key: str) -> bool:
    return key.rpartition("/")[2].startswith((_RENAME, _LOCK, objects.TRIAL))


class Lease:
    def __init__(self, prefix: str, name: Location) -> None:
        self.location = name.parent.child(prefix + hashlib.sha256(name.name.encode()).hexdigest()[:16])
        self._etag = ""  # empty unless it is ours
        self._renewed = 0.0
        self._thread: threading.Thread | None = None
        self._is_released = threading.Event()

    def take(self, *, look_first: bool) -> bool:
        """One try. Without a look, it costs one request if the lease is free, but cannot take an abandoned one."""
        theirs = objects.head(self.location) if look_first else None
        if not theirs or _is_abandoned(theirs):
            with ignoring(means_changed):
                self._put(theirs.etag if theirs else ABSENT)
                self._thread = threads.start("lease", self._renew)
                return True
        return False

    def release(self) -> bool:
        """False if it had run out, and another process has taken it."""
        self._is_released.set()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()
        if self._etag and self._is_overdue():  # few servers check at a delete
            present = objects.head(self.location)
            self._etag = self._etag if present and present.etag == self._etag else ""
        if self._etag:
            objects.delete(self.location)
        return bool(self._etag)

    def _is_overdue(self) -> bool:
        return time.time() - self._renewed > objects.LEASE_SECONDS / 2

    def _put(self, expect: str) -> None:
        started = time.time()  # this clock also counts while the node is suspended
        with Upload(
            self.location, expect=expect, attributes={_HOLDER: processes.own_name()} | objects.OUR_OWN
        ) as upload:
            upload.write(os.urandom(8).hex().encode())  # for an ETag of its own
            self._etag, self._renewed = upload.commit(), started

    def _renew(self) -> None:
        while self._etag and not self._is_released.wait(objects.LEASE_SECONDS / 3):
            try:
                # MinIO ignores If-Match for a missing key, so a lease that came and went meanwhile would go unseen.
                if self._is_overdue() and not objects.head(self.location):
                    raise error(errno.ESTALE, self.location)
                self._put(self._etag)
            except OSError as cause:
                if means_changed(cause):
                    self._etag = ""
        if not self._etag and (name := _locks.get(self)):
            log.error(str(_lost(name)))


def _is_abandoned(lease: Object) -> bool:
    holder = lease.attributes.get(_HOLDER, "")
    return processes.has_ended(holder) or lease.age_seconds > objects.LEASE_SECONDS


def try_lock(name: Location) -> Lease | None:
    """None while another has it."""
    lease = Lease(_LOCK, name)
    try:
        if not lease.take(look_first=True):
            return None
    except OSError as cause:
        cause.filename = name.path
        raise
    _locks[lease] = name
    shutdown.at_exit(_unlock_all, order=1)  # after the uploads
    return lease


def unlock(lease: Lease) -> None:
    """The next holder must find what has been written under the lock."""
    if not (name := _locks.pop(lease, None)):
        return  # it is the parent's, or the exit has released it
    try:
        pending_writes.wait(pending_writes.before_reading, name.at(""))
        for draft in drafts.inside(name.at("")):
            if draft.spool.state.log:
                draft.send()
    finally:
        was_ours = lease.release()
    if not was_ours:
        raise _lost(name)


def _lost(name: Location) -> OSError:
    reason = f"this lock could not be renewed for {objects.LEASE_SECONDS} s, and another process has taken it"
    return error(errno.ENOLCK, name, reason)


def _unlock_all() -> None:
    for lease in list(_locks):
        unlock(lease)


@contextlib.contextmanager
def held_on(*locations: Location) -> Iterator[None]:
    """For a rename. Waits for any other holder. All take them in one order, so that none waits in a circle."""
    with contextlib.ExitStack() as held:
        for location in sorted(locations, key=address):
            held.enter_context(_held_on(location))
        yield


@contextlib.contextmanager
def _held_on(location: Location) -> Iterator[None]:
    lease = Lease(_RENAME, location)
    holder = (os.getpid(), threading.get_ident(), address(lease.location))
    if holder in _renaming or not _wait_for(lease):  # a signal handler must not wait for what it has interrupted
        yield
        return
    _renaming.add(holder)
    try:
        yield
    finally:
        _renaming.discard(holder)
        try:
            lease.release()
        except OSError as cause:
            log.warning(f"a rename has left a small hidden object behind: {cause}")


def _wait_for(lease: Lease) -> bool:
    """False if the policy allows no such object."""
    pause, started, has_waited = 0.01, time.monotonic(), False
    try:
        while not lease.take(look_first=has_waited):
            time.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
            has_waited = True
            if time.monotonic() - started > _QUIET_SECONDS:
                log.warning(f"waiting for another process's rename in {lease.location.parent.url}")
    except OSError as cause:
        if cause.errno not in (errno.EACCES, errno.ENAMETOOLONG):
            raise
        log.info(f"renaming without keeping other processes out: {cause}")
        return False
    return True


forks.in_child(_locks.clear)
