"""A remote file that this process has open for writing: a real file in the spool, and the rules for when it is sent."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any
from weakref import WeakSet

from autopatch.base import log, shutdown
from autopatch.base.originals import fcntl, open, os
from autopatch.storage.cache import eviction
from autopatch.storage.cache.entry import Entry
from autopatch.storage.errors import with_note
from autopatch.storage.inodes import inode_in, inode_of, is_spool_mapped, open_inodes
from autopatch.storage.location import Location
from autopatch.storage.stores import address, download, objects, server_of
from autopatch.storage.stores.protocol import Object
from autopatch.storage.writes import finalizers, versions
from autopatch.storage.writes.appending import APPENDED
from autopatch.storage.writes.damage import Damage
from autopatch.storage.writes.spool import MAPPED, Spool, digest_of, is_being_written

_LOG_SECONDS = 2  # between uploads of a growing log
_IDLE_FACTOR = 5  # a large log is sent less often, to keep this many times the upload's duration free
_CHUNK = 2**20


class State(Enum):
    """A draft starts OPEN. `Draft._become` makes every transition, and none leads out of the last two states.

    from                  to        when
    OPEN                  CLOSED    this process closes its last descriptor
    OPEN                  MAPPED    the same, while it still maps the file
    MAPPED                CLOSED    the last mapping has gone
    CLOSED, MAPPED        OPEN      the file is opened again
    CLOSED                FINISHED  all is sent, and no other process can still write to it
    OPEN, CLOSED, MAPPED  FINISHED  the file is deleted or replaced
    OPEN, CLOSED, MAPPED  FAILED    an upload fails at a close or at the exit
    """

    OPEN = auto()  # sent at `fsync`, and every few seconds if it is a log
    CLOSED = auto()  # a child, or a copy of the descriptor, may still write to it
    MAPPED = auto()
    FINISHED = auto()  # its spool is gone
    FAILED = auto()  # the failure has been reported, with the place of the data


_FINAL = (State.FINISHED, State.FAILED)


class Draft:
    is_native = False  # a library has the file open by its path, and nothing else may touch it

    def __init__(self, location: Location, spool: Spool | None = None) -> None:
        self.address = address(location)
        self.spool = spool or Spool.create(location)
        self.inode = inode_in(os.stat(self.spool.data))
        self.files: WeakSet[Any] = WeakSet()  # the program's file objects
        self.damage = Damage(self.spool)
        self.state = State.OPEN
        self.is_written_late = False  # by a finalizer, after the work at exit
        self._descriptors: set[int] = set()
        self._may_be_mapped = False
        self._was_sent_for_a_child = False
        self._digest = b""
        self._flushed_size: int | None = None
        self._owner = os.getpid()
        self._lock = threading.RLock()
        self._next_send = time.monotonic() + _LOG_SECONDS
        self._sent_at = -math.inf

    @property
    def appends(self) -> bool:
        return self.spool.state.appends

    @property
    def done(self) -> bool:
        return self.state in _FINAL

    def _become(self, state: State) -> None:
        if not self.done:  # a finalizer or a signal handler may have ended it in the middle of a transition
            self.state = state

    def treat_as_log(self) -> None:
        """It is sent as it grows. Any other file is sent when it is complete."""
        if self._is_ours() and not self.spool.state.log:
            with self._lock:
                self.spool.update(log=True)

    def start_from(self, version: Object, first_block: bytes | None, *, appends: bool) -> None:
        """Begin with an object's bytes. Without its first block, with a hole of its size: enough for appending."""
        eviction.with_room(lambda: self._fill(version, first_block), self.spool.location.path)
        os.utime(self.spool.data, ns=(version.mtime_ns, version.mtime_ns))
        self._digest = b"" if appends else digest_of(self.spool.data)
        expect = None if appends else version.etag
        if not appends:
            self.spool.inherit(version)
        self.spool.update(appends=appends, offset=version.size, expect=expect, sent=self.spool.stamp())

    def _fill(self, version: Object, first_block: bytes | None) -> None:
        with open(self.spool.data, "r+b") as file:
            if first_block is not None and len(first_block) == version.size:
                file.write(first_block)
            elif first_block is not None:
                with Entry(version, first_block) as entry:
                    entry.fetch()
                    with open(entry.path, "rb") as cached:
                        while chunk := cached.read(_CHUNK):
                            file.write(chunk)
            file.truncate(version.size)

    def new_descriptor(self, flags: int) -> int | None:
        """None if the draft has ended meanwhile."""
        with self._lock:
            if self.done:
                return None
            descriptor = os.open(self.spool.data, flags & ~(os.O_CREAT | os.O_EXCL))
            if flags & os.O_TRUNC:
                self.damage.forget()
                if self.spool.state.expect:
                    self.spool.update(expect=None)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            self._descriptors.add(descriptor)
            self._may_be_mapped |= flags & os.O_ACCMODE == os.O_RDWR and not self.appends
            self._become(State.OPEN)
            return descriptor

    def flushed(self, size: int) -> None:
        """A binary file that is flushed and then left alone is taken for a log."""
        if size != self._flushed_size and not self.spool.state.log:
            self._flushed_size = size
            self.spool.note_flush(size)
        if self.is_written_late:  # nothing says that it will be closed
            with self._lock:
                self._send_or_keep(unattended=True)
                self.is_written_late = False

    def before_truncating(self, size: int) -> None:
        """From here on the file is not just the object plus something."""
        if size == 0:
            self.damage.forget()
        if self._is_ours() and self.appends:
            with self._lock:
                self.send()
                self.start_from(*download.first_block(self.spool.location), appends=False)

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """What a failed block has written is not sent."""
        try:
            yield
        except BaseException:
            with contextlib.suppress(OSError, ValueError):
                for file in list(self.files):
                    file.flush()
            self.damage.note_failed_save()
            raise

    def sync(self) -> None:
        """`send`, for a caller that keeps the file open whatever happens."""
        try:
            self.send()
        except OSError as cause:
            raise with_note(cause, f"the data waits in {self.spool.data}") from None

    def unmapping(self) -> None:
        """The last mapping is about to go."""
        if self._is_ours() and self.state in (State.CLOSED, State.MAPPED):
            with self._lock:
                self._send_or_keep(unattended=True)

    def send(self) -> None:
        """Make the bucket hold what has been written so far."""
        if not self._is_ours():
            return
        with self._lock:
            if self.done or self.damage.is_given_up():
                return
            # Writing through a mapping does not always change the file's time.
            digest = digest_of(self.spool.data) if self._may_be_mapped else b""
            if (digest != self._digest or not self.spool.state.sent) if digest else self.spool.has_unsent():
                self.damage.check()
                if self.damage.is_streaming and not (self.appends or self.spool.state.expect):
                    self._warn_of_appenders()
                self.spool.send()
                self._digest, self._sent_at = digest, time.monotonic()
                self.damage.is_streaming = self.spool.state.log
                if digest and is_spool_mapped(self.inode):
                    self.spool.mark(MAPPED)

    def _warn_of_appenders(self) -> None:
        with contextlib.suppress(PermissionError):  # a policy may allow writing alone
            if (present := objects.head(self.spool.location)) and APPENDED in present.attributes:
                url = self.spool.location.url
                log.warning(f"overwriting what another process has appended to {url}; open it with mode `a` in both")

    def before_starting_child(self) -> None:
        """A child may read a log that has just been begun, or append to it. Its first upload would undo that."""
        if self.spool.state.log and not (self.appends or self.spool.state.sent or self._was_sent_for_a_child):
            self._was_sent_for_a_child = True
            self._send_in_background()

    @contextlib.contextmanager
    def closing(self, descriptor: int, *, unattended: bool = False) -> Iterator[None]:
        """Around the closing of a descriptor. `unattended` says that nobody would see an exception."""
        if not self._is_ours():
            yield
            return
        # The collector may run on a thread that the lock's holder waits for. `upload_if_due` then finds it closed.
        if not self._lock.acquire(blocking=not unattended):
            yield
            return
        try:
            self._descriptors.discard(descriptor)
            yield
            self._after_close(unattended)
        finally:
            self._lock.release()

    def report_late_write(self) -> None:
        """The interpreter has already emptied a module that an upload needs."""
        if self.is_written_late and not self.done:
            self._become(State.FAILED)
            url = self.spool.location.url
            shutdown.fail(f"a finalizer wrote to {url} too late for an upload; run `autopatch recover` to send it")

    def uploads_paused(self) -> contextlib.AbstractContextManager[object]:
        """No other thread sends it during the block."""
        return self._lock

    def catch_up(self) -> None:
        """Send what a mapping or a child has written to a closed file, and end the draft once they have gone."""
        with self._lock:
            if self.state is State.CLOSED or (self.state is State.MAPPED and not is_spool_mapped(self.inode)):
                self._after_close(unattended=True)

    def finish_if_dropped(self) -> None:
        """For a kind of draft that native code can close without our hearing of it."""

    def upload_if_due(self) -> None:
        """The background thread's round."""
        if time.monotonic() < self._next_send or not self._lock.acquire(blocking=False):
            return
        started = time.monotonic()
        try:
            if self.state is not State.OPEN:
                self.catch_up()
            elif not self._is_open():  # native code has closed it
                self._after_close(unattended=True)
            elif self._is_log_to_send():
                self._send_in_background()
        finally:
            self._lock.release()
        self._next_send = time.monotonic() + max(_LOG_SECONDS, _IDLE_FACTOR * (time.monotonic() - started))

    def _is_log_to_send(self) -> bool:
        size = self.spool.stamp().size
        has_paused = time.monotonic() - self._sent_at >= versions.pause_seconds(self.spool.location, size)
        return bool(size) and (self.spool.state.log or size == self._flushed_size) and has_paused

    def finish_at_exit(self) -> None:
        """The file stays open: a finalizer, or a stand-in for sys.stdout, may yet write to it or flush it."""
        if self._is_ours():
            with self._lock:
                self._send_or_keep(unattended=True)
                if self.done:
                    return
                self.spool.mark(MAPPED, False)
                if not self._is_open() and not is_being_written(self.spool):
                    self.abandon()
                elif self.state is State.CLOSED and self.inode not in open_inodes():
                    advice = "unless it is a fork of this one, what it writes from now on needs `autopatch recover`"
                    log.warning(f"another process still has {self.spool.location.url} open; {advice}")

    def move_to(self, location: Location) -> None:
        with self._lock:
            if not self.done:
                self.address, self.spool.location = address(location), location
                self.spool.update(location=location.url, endpoint=server_of(location).endpoint, expect=None)

    def abandon(self) -> None:
        """Send nothing more. As with a deleted file on a disk, open descriptors go on working."""
        if self._is_ours():
            with self._lock:
                if not self.done:
                    self._become(State.FINISHED)
                    self.spool.discard()

    def disown(self) -> None:
        """In a forked child. The parent goes on sending what both write."""
        self.spool.release()
        self._lock = threading.RLock()

    def _is_ours(self) -> bool:
        if self._owner != os.getpid() and not self.done:
            with contextlib.suppress(ValueError):
                if orphan := Spool.adopt(self.spool.folder):  # the parent has ended, as it does when a program detaches
                    self.spool = self.damage.spool = orphan
                    self._owner = os.getpid()
        return self._owner == os.getpid()

    def _is_open(self) -> bool:
        return any(inode_of(descriptor) == self.inode for descriptor in tuple(self._descriptors))

    def _after_close(self, unattended: bool) -> None:
        if self.done:
            return
        is_open = self._is_open()
        held = is_open or is_being_written(self.spool)
        is_mapped = held and self._may_be_mapped and is_spool_mapped(self.inode)
        self._become(State.OPEN if is_open else State.MAPPED if is_mapped else State.CLOSED)
        status = os.stat(self.spool.data)
        if is_mapped and status.st_blocks * 512 < min(status.st_size, _CHUNK) // 16:
            return  # a new memory map: all holes so far
        if not held and not self.damage.is_possible():
            self.spool.update_if_room(closed=True)
        self._send_or_keep(unattended)
        if not held:
            self.abandon()

    def _send_or_keep(self, unattended: bool) -> None:
        try:
            self.send()
        except OSError as cause:
            self._become(State.FAILED)
            if not unattended and not finalizers.would_discard_an_exception():
                raise self.damage.set_aside(cause) from None
            shutdown.fail(f"a file could not be uploaded: {self.damage.set_aside(cause)}")

    def _send_in_background(self) -> None:
        try:
            if self.spool.has_unsent():
                self.send()
        except OSError as cause:
            log.warning(f"an open file could not be uploaded yet, and waits in {self.spool.data}: {cause}")
