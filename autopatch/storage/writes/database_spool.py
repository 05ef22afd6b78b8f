"""The spool of a database. What is sent is the state after its last commit, whatever has been written since.

Beside `data` lie the library's own journals and locks, `database.json`, which names the engine, and `users`.
"""

import contextlib
import errno
from collections.abc import Callable
from functools import partial

from autopatch.base import claims
from autopatch.base.originals import fcntl, open, os, shutil
from autopatch.storage.cache import eviction
from autopatch.storage.errors import error
from autopatch.storage.location import Location
from autopatch.storage.stores.protocol import ABSENT, Object
from autopatch.storage.writes.databases import ENGINES, Snapshot
from autopatch.storage.writes.json_files import read_json, write_json
from autopatch.storage.writes.spool import DATABASE, DATABASE_FORMAT, Spool, read_state

_USERS = "users"


class _Overtaken(Exception):
    """Somebody has committed while the snapshot was being read."""


class DatabaseSpool(Spool):
    def __init__(self, folder: str, release: Callable[[], None] = lambda: None) -> None:
        super().__init__(folder, release, *read_state(folder))
        self._record = os.path.join(folder, DATABASE)
        self.engine = ENGINES[read_json(self._record)["engine"]]()

    @classmethod
    def out_of(cls, spool: Spool, engine: str) -> "DatabaseSpool":
        """Of a new spool, for a database that the bucket does not have."""
        spool.update(log=True, expect=ABSENT, format=DATABASE_FORMAT)
        write_json(os.path.join(spool.folder, DATABASE), {"engine": engine, "sent": None})
        return cls(spool.folder, spool.release)

    def reload(self) -> None:
        """Another of its users may have sent it, or renamed it."""
        self.state, location = read_state(self.folder)
        if location.url != self.location.url:
            self.location = location

    def join(self) -> Callable[[], None]:
        """Count as a user until the result is called. So do forks, until they end or call it too."""
        file = open(os.path.join(self.folder, _USERS), "ab", buffering=0)
        fcntl.flock(file, fcntl.LOCK_SH)
        return file.close

    def has_users(self) -> bool:
        with contextlib.suppress(FileNotFoundError), open(os.path.join(self.folder, _USERS), "rb") as file:
            return not claims.try_lock(file.fileno())
        return False

    def start_from(self, cached: str, version: Object) -> None:
        """`data` appears last, so that a kill meanwhile leaves nothing that looks unsent."""
        copy = self.data + ".new"
        eviction.with_room(lambda: shutil.copyfile(cached, copy), self.location.path)
        os.utime(copy, ns=(version.mtime_ns, version.mtime_ns))
        self.inherit(version)
        self.update(expect=version.etag, sent=(version.size, os.stat(copy).st_mtime_ns))
        self._note_sent(self.engine.revision(copy))
        os.rename(copy, self.data)

    def is_worth_sending(self) -> bool:
        if not os.path.exists(self.data):
            return False
        with contextlib.suppress(OSError):  # sending will tell of it
            return not (revision := self.engine.revision(self.data)) or revision != read_json(self._record)["sent"]
        return True

    def send(self) -> None:
        """When nobody has it open."""
        if not self.send_commits(is_in_use=False):
            raise error(errno.EBUSY, self.location, "a transaction still has the database locked")

    def send_commits(self, *, is_in_use: bool) -> bool:
        """False if a writer was in the way. It sends them itself when it closes the database."""
        if not self.is_worth_sending():
            return True
        stamp = self.fresh_stamp()
        revision = self.engine.revision(self.data)
        with contextlib.suppress(_Overtaken), self.engine.snapshot(self.data, is_in_use=is_in_use) as snapshot:
            if snapshot:
                with open(snapshot.path, "rb", buffering=0) as file:
                    etag = self.replace(file.fileno(), snapshot.size, stamp.mtime_ns, partial(_check, snapshot))
                self.update_if_room(sent=stamp, expect=etag)
                self._note_sent(revision)
                return True
        return False

    def _note_sent(self, revision: str) -> None:
        write_json(self._record, {"engine": self.engine.name, "sent": revision})


def _check(snapshot: Snapshot) -> None:
    if not snapshot.is_intact():
        raise _Overtaken


def of(location: Location, endpoint: str, folder: str) -> DatabaseSpool | None:
    """The spool in this folder, if it holds that database. It is not claimed."""
    if os.path.exists(os.path.join(folder, DATABASE)):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # it is going, or `recover` explains it
            state, other = read_state(folder)
            if (state.endpoint, other.bucket, other.key) == (endpoint, location.bucket, location.key):
                return DatabaseSpool(folder)
    return None


def adopt(folder: str) -> Spool | None:
    """As `Spool.adopt`, for a spool of either kind."""
    if not os.path.exists(os.path.join(folder, DATABASE)):
        return Spool.adopt(folder)
    if not (claim := claims.claim(folder)):
        return None
    try:
        database = DatabaseSpool(folder, claim.release)
    except (OSError, ValueError, KeyError, TypeError, ImportError) as cause:
        claim.release()
        raise ValueError(f"cannot read the spool {folder}: {cause}") from None
    if database.has_users():
        claim.release()
        return None
    return database
