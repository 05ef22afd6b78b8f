"""One rename of a name at a time, among all nodes. Programs rename a file in order to claim it.

MinIO and Ceph cannot delete on a condition, so several processes could each copy a file and each delete it. They can
create on one. So a rename first creates a small hidden object beside its source, and deletes that at the end.
"""

import contextlib
import errno
import hashlib
import threading
import time
from collections.abc import Iterator

from autopatch.base import log
from autopatch.base.originals import os
from autopatch.storage import processes, threads
from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of, means_changed
from autopatch.storage.location import Location
from autopatch.storage.stores import address, objects
from autopatch.storage.stores.protocol import ABSENT, Object
from autopatch.storage.writes.upload import Upload

_PREFIX = ".autopatch-rename-"
_HOLDER = "meta:autopatch-holder"
_LONGEST_PAUSE = 1
_QUIET_SECONDS = 10

_held: set[object] = set()


def is_lease(key: str) -> bool:
    return key.rpartition("/")[2].startswith(_PREFIX)


@contextlib.contextmanager
def held_on(*locations: Location) -> Iterator[None]:
    """Waits for any other holder. All take them in one order, so that none waits in a circle."""
    with contextlib.ExitStack() as held:
        for location in sorted(locations, key=address):
            held.enter_context(_held_on(location))
        yield


@contextlib.contextmanager
def _held_on(location: Location) -> Iterator[None]:
    lease = location.parent.child(_PREFIX + hashlib.sha256(location.name.encode()).hexdigest()[:16])
    holder = (os.getpid(), threading.get_ident(), address(lease))
    etag = None if holder in _held else _take(lease)  # a signal handler must not wait for what it has interrupted
    if etag is None:
        yield
        return
    _held.add(holder)
    renewal = _Renewal(lease, etag)
    try:
        renewal.start()
        yield
    finally:
        _held.discard(holder)
        renewal.release()


def _take(lease: Location) -> str | None:
    """None if the server or its policy allows no such object."""
    expect, pause, started = ABSENT, 0.01, time.monotonic()
    while True:
        try:
            return _put(lease, expect)
        except OSError as cause:
            if kind_of(cause) == NOT_UNDERSTOOD or cause.errno in (errno.EACCES, errno.ENAMETOOLONG):
                log.info(f"renaming without keeping other processes out: {cause}")
                return None
            if not means_changed(cause):
                raise
        time.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
        theirs = objects.head(lease)
        expect = theirs.etag if theirs and _is_abandoned(theirs) else ABSENT
        if time.monotonic() - started > _QUIET_SECONDS:
            log.warning(f"waiting for another process's rename in {lease.parent.url}")


def _is_abandoned(lease: Object) -> bool:
    holder = lease.attributes.get(_HOLDER, "")
    return processes.has_ended(holder) or lease.age_seconds > objects.LEASE_SECONDS


def _put(lease: Location, expect: str) -> str:
    with Upload(lease, expect=expect, attributes={_HOLDER: processes.own_name()}) as upload:
        upload.write(os.urandom(8).hex().encode())  # for an ETag of its own
        return upload.commit()


class _Renewal:
    """Keeps a lease fresh during a long copy."""

    def __init__(self, lease: Location, etag: str) -> None:
        self._thread: threading.Thread | None = None
        self._lease, self._etag = lease, etag
        self._is_released = threading.Event()

    def start(self) -> None:
        self._thread = threads.start("lease", self._renew)

    def _renew(self) -> None:
        while self._etag and not self._is_released.wait(objects.LEASE_SECONDS / 3):
            try:
                self._etag = _put(self._lease, self._etag)
            except OSError as cause:
                if means_changed(cause):
                    self._etag = ""  # it had run out, and is another's now

    def release(self) -> None:
        self._is_released.set()
        if self._thread:
            self._thread.join()
        if self._etag:
            try:
                objects.delete(self._lease)
            except OSError as cause:
                log.warning(f"a rename has left a small hidden object behind: {cause}")
