"""A database that is open for writing. The processes of a node share one copy, so its own locks work as on a disk.

Each holds a shared lock on the spool's file `users`, and the last to leave removes the spool. Whoever reads or changes
the spool's state locks its folder meanwhile.

A finalizer may run after the interpreter has emptied its modules, so what it needs is bound in default arguments.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator

from autopatch.base import log, shutdown
from autopatch.base.originals import fcntl, open, os
from autopatch.storage import processes
from autopatch.storage.errors import with_note
from autopatch.storage.location import Location
from autopatch.storage.stores import address, objects
from autopatch.storage.writes import finalizers
from autopatch.storage.writes.database_spool import DatabaseSpool
from autopatch.storage.writes.draft import Draft, State


class Handle:
    """Keeps the copy for one connection of the library's."""

    def __init__(self, draft: "DatabaseDraft") -> None:
        self.draft = draft
        self.path = draft.spool.data
        self.end_transaction: Callable[[], object] = lambda: None  # at exit, if it keeps the commits from being read
        self.is_ours = draft.is_ours

    def cancel(self) -> None:
        """The library could not open it."""
        if not self.draft.spool.state.sent and not os.path.getsize(self.path):
            self.draft.abandon()
        self.close()

    def close(self, *, unattended: bool = False, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """After the library has closed the connection. `unattended` says that nobody would see an exception."""
        try:
            self.draft.release(self, unattended=unattended or finalizers.would_discard_an_exception())
        except Exception:
            if not is_finalizing():
                raise
            self.draft.report_late_write()  # the interpreter has already emptied a module that an upload needs


class DatabaseDraft(Draft):
    """Make it as a user of the spool, or under the lock on its folder, so that nobody removes that meanwhile."""

    is_native = True
    spool: DatabaseSpool

    def __init__(self, spool: DatabaseSpool) -> None:
        super().__init__(spool.location, spool)
        self._handles: list[Handle] = []
        self._is_due = False  # a handle has gone, and what follows from that is not done yet
        self._has_turn = False
        self._stamp_at_exit: object = None
        self._leave = spool.join()

    def new_handle(self) -> Handle | None:
        """None if the draft has ended meanwhile."""
        with self._lock:
            if self.done:
                return None
            self._handles.append(handle := Handle(self))
            return handle

    def release(self, handle: Handle, *, unattended: bool) -> None:
        if handle in self._handles:
            self._handles.remove(handle)
            self._is_due = True
            # The collector may run on a thread that the lock's holder waits for. `upload_if_due` then takes over.
            self._after_close(unattended, wait=not unattended or shutdown.is_over)

    def is_current(self, etag: str) -> bool:
        """Whether it was made from this version of the object, or has changes that its users expect to see."""
        with self._turn() as is_ours:
            return is_ours and (self.spool.state.expect == etag or self.spool.is_worth_sending())

    def send(self) -> None:
        """What has been committed. A transaction that keeps us out leaves that to its own `close`."""
        with self._turn() as is_ours:
            if is_ours:
                self.spool.send_commits(is_in_use=True)

    def move_to(self, location: Location) -> None:
        with self._turn() as is_ours:
            if is_ours:
                super().move_to(location)
                self.spool.update(expect=(moved := objects.head(location)) and moved.etag)

    def abandon(self) -> None:
        with self._turn() as is_ours:
            if is_ours:
                self.spool.discard()
                self._end(State.FINISHED)

    def before_starting_child(self) -> None:
        """A child shares the copy."""

    def upload_if_due(self) -> None:
        if self._is_due:
            self._after_close(unattended=True, wait=False)

    def finish_at_exit(self) -> None:
        """Connections stay open if they can: a finalizer may yet commit."""
        if not self.is_ours():
            self._handles.clear()
        if not self._handles:
            self._after_close(unattended=True)
            return
        with self._turn() as is_ours:
            if is_ours:
                try:
                    self._send_at_exit()
                except OSError as cause:
                    self._report(cause, unattended=True, is_last=False)
                    self._end(State.FAILED)
        self._stamp_at_exit = self._stamp()

    def report_late_write(self) -> None:
        self.is_written_late = self._stamp() != self._stamp_at_exit
        super().report_late_write()

    def _send_at_exit(self) -> None:
        if self.spool.send_commits(is_in_use=True):
            return
        for handle in list(self._handles):
            handle.end_transaction()
        if not self.spool.send_commits(is_in_use=True):
            advice = "unless its owner closes the database, the earlier commits need `autopatch recover`"
            log.warning(f"a transaction has {self.spool.location.url} locked; {advice}")

    def _after_close(self, unattended: bool, *, wait: bool = True) -> None:
        with self._turn(wait=wait) as is_ours:
            if not is_ours:
                return
            self._is_due = False
            if not self._handles:
                self._leave()
            is_last = not self.spool.has_users()
            try:
                if is_last:
                    self.spool.send()
                elif self.is_ours():  # in a fork, a new connection would take the parent's locks for its own
                    self.spool.send_commits(is_in_use=True)
            except OSError as cause:
                if not self._handles:
                    self._end(State.FAILED)
                self._report(cause, unattended=unattended, is_last=is_last)
            else:
                if not self._handles:
                    self.spool.discard() if is_last else self._become_guardian()
                    self._end(State.FINISHED)

    def _report(self, cause: OSError, *, unattended: bool, is_last: bool) -> None:
        if is_last:
            cause = self.spool.keep(cause)
        else:
            self.spool.leave_to_recover()
            cause = with_note(cause, f"the data is kept in {self.spool.data}, for `autopatch recover` to send")
        if not unattended:
            raise cause from None
        shutdown.fail(f"a database could not be uploaded: {cause}")

    def _become_guardian(self) -> None:
        """If the remaining users are killed, this process may send their commits, as it does for its children."""
        with contextlib.suppress(OSError), open(os.path.join(self.spool.folder, processes.ANCESTORS), "r+b") as file:
            names = {*file.read().decode().split(), *processes.lineage()}
            file.seek(0)
            file.write("\n".join(names).encode())

    def _end(self, state: State) -> None:
        self._leave()
        self._become(state)

    @contextlib.contextmanager
    def _turn(self, *, wait: bool = True) -> Iterator[bool]:
        """Gives whether this thread alone may now act on the spool, whose state it has then read afresh."""
        with contextlib.ExitStack() as held:
            if is_ours := self._lock.acquire(blocking=wait):
                held.callback(self._lock.release)
            if is_ours := is_ours and not self._has_turn and not self.done:  # a finalizer may interrupt a turn
                self._has_turn = True
                held.callback(setattr, self, "_has_turn", False)
                try:
                    held.enter_context(locked(self.spool.folder, wait=wait))
                    self.spool.reload()
                    self.address = address(self.spool.location)
                except BlockingIOError:
                    is_ours = False
                except FileNotFoundError:  # another process has deleted the database
                    self._end(State.FINISHED)
                    is_ours = False
            yield is_ours

    def disown(self) -> None:
        super().disown()
        self._has_turn = False

    def is_ours(self, getpid: Callable[[], int] = os.getpid) -> bool:
        """False in a fork of the process that opened it."""
        return self._owner == getpid()

    def _stamp(self, stat: Callable[[str], os.stat_result] = os.stat) -> object:
        try:
            status = stat(self.spool.data)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns


@contextlib.contextmanager
def locked(path: str, *, wait: bool = True) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough: a forked child shares the lock
        os.close(descriptor)
