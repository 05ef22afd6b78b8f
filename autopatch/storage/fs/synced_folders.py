"""A local folder that another program writes to, and that is copied to a bucket as it changes.

A changed file gets a spool whose data is a hard link to it, so after a kill it is treated as any other unsent file. The
journal tells `autopatch recover` which files had not got that far.
"""

import contextlib
import stat
import threading
import time
from collections.abc import Iterator

from autopatch.base import claims, log, workspace
from autopatch.base.originals import os
from autopatch.storage import threads
from autopatch.storage.errors import ignoring, means_no_object, with_note
from autopatch.storage.fs import local_copies, lookup, tree
from autopatch.storage.location import Location, locate_recorded
from autopatch.storage.writes.json_files import read_json, write_json
from autopatch.storage.writes.spool import UNSENT, Spool, Stamp

_FOLDERS, _JOURNAL = "synced", "journal.json"
_PAUSE_SECONDS = 2
_PAUSE_FACTOR = 5  # uploads take at most a sixth of the time
_MOST_SPOOLS = 64  # each holds a descriptor


class SyncedFolder:
    def __init__(self, remote: Location, name: str, logs: tuple[str, ...]) -> None:
        """name: that of the local folder, in `parent`. logs: the endings of files that are sent as they grow."""
        if sweep():
            log.warning(UNSENT)
        self._claim = claims.claim_new_folder(_FOLDERS)
        self.remote, self.parent, self.path = remote, self._claim.path, os.path.join(self._claim.path, name)
        self._logs = logs
        self._spools: dict[str, Spool] = {}
        self._sent: dict[str, Stamp] = {}
        self._journal: object = None
        self._lock, self._closed = threading.RLock(), threading.Event()
        os.mkdir(self.path)
        self._write_journal()
        threads.start("sync", self._send_periodically, in_background=True)

    def fetch(self, name: str) -> None:
        """Start with one of the bucket's files, if it is there."""
        with self._lock:
            if lookup.is_file(self.remote.child(name)):
                local_copies.copy_out(self.remote.child(name), path := os.path.join(self.path, name))
                self._sent[name] = Stamp((status := os.stat(path)).st_size, status.st_mtime_ns)

    def send(self, *, at_rest: bool = False) -> None:
        """Unless the folder is `at_rest`, a file that is no log waits until it has stopped changing."""
        with self._lock:
            if self._closed.is_set():
                return
            present = dict(_files(self.path))
            changed = [name for name, stamp in present.items() if stamp != self._sent.get(name)]
            for name in sorted(changed, key=lambda name: not name.endswith(self._logs))[:_MOST_SPOOLS]:
                self._spool(name)
            self._write_journal()
            for name in changed:
                if at_rest or name.endswith(self._logs) or _has_settled(present[name]):
                    self._send(name)
            for name in self._sent.keys() - present.keys():
                with ignoring(means_no_object):
                    tree.remove_file(self.remote.child(name))
                del self._sent[name]
            for name in list(self._spools):
                if name not in present or (at_rest and not name.endswith(self._logs)):
                    self._spools.pop(name).discard()
            self._write_journal()

    def let_go(self, folder: str) -> None:
        """The logs in this folder are complete and sent, so their spools can go."""
        with self._lock:
            for name in [name for name in self._spools if os.path.join(self.path, name).startswith(folder + "/")]:
                self._spools.pop(name).discard()
            self._write_journal()

    def close(self) -> None:
        """Send the rest and remove the folder. What cannot be sent stays in the spool."""
        with self._lock:
            try:
                self.send(at_rest=True)
            except OSError as cause:
                for spool in self._spools.values():
                    spool.keep(cause) if spool.has_unsent() else spool.discard()
                _rescue(self._claim)
                where = f"what {self.remote.url} lacks is kept in {workspace.folder('spool')}"
                raise with_note(cause, f"{where}, for `autopatch recover` to send") from None
            finally:
                self._closed.set()
            self.let_go(self.path)
            self._claim.delete()

    def disown(self) -> None:
        """In a forked child, whose descriptors would make the folder look alive after the parent's death."""
        self._claim.release()
        for spool in self._spools.values():
            spool.release()

    def _spool(self, name: str) -> Spool | None:
        """None if the file has just gone."""
        path = os.path.join(self.path, name)
        with contextlib.suppress(FileNotFoundError):
            if name in self._spools and not os.path.samefile(path, self._spools[name].data):
                self._spools.pop(name).discard()
            if name not in self._spools:
                self._spools[name] = _linked_spool(path, self.remote.child(name), is_log=name.endswith(self._logs))
            return self._spools[name]
        return None

    def _send(self, name: str) -> None:
        if spool := self._spool(name):
            spool.send()
            self._sent[name] = Stamp(*spool.state.sent or (0, 0))
            if not spool.state.log:
                self._spools.pop(name).discard()

    def _send_periodically(self) -> None:
        pause = float(_PAUSE_SECONDS)
        while not self._closed.wait(pause):
            start = time.monotonic()
            try:
                self.send()
            except OSError as cause:
                log.warning(f"{self.remote.url} is behind its local copy, and will be tried again: {cause.strerror}")
            pause = max(_PAUSE_SECONDS, _PAUSE_FACTOR * (time.monotonic() - start))

    def _write_journal(self) -> None:
        journal = {"location": self.remote.url, "path": self.path, "sent": dict(self._sent), "held": [*self._spools]}
        if journal != self._journal:
            write_json(os.path.join(self.parent, _JOURNAL), {**journal})
            self._journal = journal


def _has_settled(stamp: Stamp) -> bool:
    return abs(time.time() - stamp.mtime_ns / 1e9) > _PAUSE_SECONDS / 2


def _files(folder: str) -> Iterator[tuple[str, Stamp]]:
    """The plain files at any depth, by their relative names."""
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISREG((status := os.lstat(path)).st_mode):
                    yield path[len(folder) + 1 :], Stamp(status.st_size, status.st_mtime_ns)


def _linked_spool(path: str, location: Location, *, is_log: bool) -> Spool:
    spool = Spool.create(location)
    try:
        os.link(path, link := f"{spool.data}.link")
        os.replace(link, spool.data)
        spool.update(log=is_log)
    except BaseException:
        spool.discard()
        raise
    return spool


def _rescue(claim: claims.Claim) -> int:
    """Move the files that were neither sent nor in the spool into it, and remove the rest. Returns how many."""
    count = 0
    if os.path.exists(path := os.path.join(claim.path, _JOURNAL)):
        journal = read_json(path)
        for name, stamp in _files(journal["path"]):
            is_safe = name in journal["held"] or list(stamp) == journal["sent"].get(name)
            if not is_safe and (location := locate_recorded(f"{journal['location']}/{name}")):
                spool = _linked_spool(os.path.join(journal["path"], name), location, is_log=False)
                spool.leave_to_recover()
                spool.release()
                count += 1
    claim.delete()
    return count


def sweep() -> int:
    """Remove the folders of dead processes. Returns how many unsent files have gone into the spool."""
    return sum(map(_rescue, claims.abandoned(_FOLDERS)))
