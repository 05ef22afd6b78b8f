"""Bytes on this node that are bound for a bucket. They are removed only once the bucket has them.

Each spool is a folder holding `data` and `state.json`, and its owner holds a lock on the folder. The fields of `State`
are the format, which docs/petrel.md describes; every later version must read it. Any other file may be missing.
"""

import contextlib
import dataclasses
import errno
import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from autopatch.base import claims, log
from autopatch.base.originals import open, os
from autopatch.base.workspace import NO_ROOM
from autopatch.storage import processes
from autopatch.storage.cache import eviction
from autopatch.storage.errors import check_writable, error, ignoring, means_changed, with_note
from autopatch.storage.location import Location, locate_recorded
from autopatch.storage.stores import server_of
from autopatch.storage.stores.protocol import Attributes, Object
from autopatch.storage.writes import appending, versions
from autopatch.storage.writes.json_files import read_json, write_json
from autopatch.storage.writes.upload import Upload, size_for_one_piece

FORMAT = 1
DATABASE_FORMAT = 2  # so that a release which would send half a transaction leaves it alone
UNSENT = "an earlier process left data that it had not uploaded; run `autopatch recover`"
MAPPED = "mapped"  # a mark: writes through a mapping need not change the file's time
GAP = "gap"  # a mark: the program was told that the disk refused some of its bytes
ENCRYPTED = "encrypted"  # a mark: the writer's settings asked for encryption
DATABASE = "database.json"  # it is the spool of a database, which only `database_spool` understands
_FLUSHED, _ATTEMPT, _ATTRIBUTES = "flushed", "attempt.json", "attributes.json"


@dataclasses.dataclass
class State:
    location: str
    endpoint: str
    appends: bool = False  # the bytes from `offset` on are added to the object; otherwise `data` replaces it
    offset: int = 0
    expect: str | None = None  # the ETag that the object must still have
    sent: Sequence[int] | None = None  # the size and mtime of `data` when the bucket last had all of it
    closed: bool = False  # the program had finished writing
    log: bool = False  # it is of use even if it was not finished
    format: int = FORMAT


class Stamp(NamedTuple):
    size: int
    mtime_ns: int


class Spool:
    def __init__(self, folder: str, release: Callable[[], None], state: State, location: Location) -> None:
        self.folder = folder
        self.data = os.path.join(self.folder, "data")
        self.writer = os.path.basename(self.folder)
        self.state = state
        self.location = location
        self.release = release
        self._history = versions.History()

    @classmethod
    def create(cls, location: Location) -> "Spool":
        check_writable(location)
        try:
            _, endpoint, _, encrypts = server_of(location)
        except OSError:
            endpoint, encrypts = "", False  # the bytes are worth keeping all the more
        spool = eviction.with_room(lambda: cls._create(location, endpoint), location.path)
        if encrypts:
            spool.mark(ENCRYPTED)
        return spool

    @classmethod
    def _create(cls, location: Location, endpoint: str) -> "Spool":
        claim = claims.claim_new_folder("spool")
        spool = cls(claim.path, claim.release, State(location.url, endpoint), location)
        try:
            os.close(os.open(spool.data, os.O_WRONLY | os.O_CREAT, 0o644))
            spool.update()
            with open(os.path.join(spool.folder, processes.ANCESTORS), "wb") as file:
                file.write("\n".join(processes.lineage()[1:]).encode())
        except BaseException:
            spool.discard()
            raise
        return spool

    @classmethod
    def adopt(cls, folder: str) -> "Spool | None":
        """None if its owner is alive, or it holds a database. ValueError if it cannot be understood."""
        if not (claim := claims.claim(folder)):
            return None
        if os.path.exists(os.path.join(folder, DATABASE)):
            claim.release()
            return None
        try:
            state, location = read_state(folder)
        except (OSError, ValueError, KeyError, TypeError) as cause:
            claim.release()
            raise ValueError(f"cannot read the spool {folder}: {cause}") from None
        return cls(folder, claim.release, state, location)

    def update(self, **changes: object) -> None:
        self.state = dataclasses.replace(self.state, **changes)  # type: ignore[arg-type]
        path, fields = os.path.join(self.folder, "state.json"), dataclasses.asdict(self.state)
        eviction.with_room(lambda: write_json(path, fields), self.location.path)

    def update_if_room(self, **changes: object) -> None:
        """For what matters only after a kill. A full disk must not keep a whole file from being sent."""
        with ignoring(lambda cause: cause.errno in NO_ROOM):
            self.update(**changes)

    def inherit(self, version: Object) -> None:
        """An edit keeps the object's content type, metadata, class and encryption."""
        kept: dict[str, object] = {
            name: value for name, value in version.attributes.items() if name != appending.APPENDED
        }
        eviction.with_room(lambda: write_json(os.path.join(self.folder, _ATTRIBUTES), kept), self.location.path)

    def _inherited(self) -> Attributes:
        with contextlib.suppress(FileNotFoundError, ValueError):  # a power cut may leave it empty
            return dict(read_json(os.path.join(self.folder, _ATTRIBUTES)))
        return {}

    def note_flush(self, size: int) -> None:
        """In place, because a program may flush every record."""
        with contextlib.suppress(OSError):
            descriptor = os.open(os.path.join(self.folder, _FLUSHED), os.O_WRONLY | os.O_CREAT, 0o644)
            with open(descriptor, "wb", buffering=0) as file:
                file.write(b"%020d" % size)

    def flushed_size(self) -> int | None:
        """Of a binary file, when the program last flushed it."""
        with (
            contextlib.suppress(OSError, ValueError),
            open(os.path.join(self.folder, _FLUSHED), "rb") as file,
        ):
            return int(file.read())
        return None

    def mark(self, name: str, present: bool = True) -> None:
        """An empty file, which a full disk still takes."""
        path = os.path.join(self.folder, name)
        with contextlib.suppress(OSError):
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)) if present else os.unlink(path)

    def is_worth_sending(self) -> bool:
        """Of a spool whose owner has died."""
        names = os.listdir(self.folder)
        return "data" in names and GAP not in names and (MAPPED in names or self.has_unsent())

    def leave_to_recover(self) -> None:
        """Somebody has been told of it and may write it again, so no ancestor is to send it."""
        self.mark(processes.ANCESTORS, False)

    def stamp(self) -> Stamp:
        status = os.stat(self.data)
        return Stamp(status.st_size, status.st_mtime_ns)

    def fresh_stamp(self) -> Stamp:
        """File times move in ticks of some milliseconds. After this, even a write in the same tick shows."""
        status = os.stat(self.data)
        os.utime(self.data, ns=(status.st_atime_ns, status.st_mtime_ns - 1))
        return self.stamp()

    def has_unsent(self) -> bool:
        return list(self.stamp()) != list(self.state.sent or ())

    def send(self) -> None:
        size, mtime_ns = stamp = self.fresh_stamp()
        with open(self.data, "rb", buffering=0) as file:
            if self.state.appends:
                new = range(self.state.offset, size)
                appending.append(self.location, self.writer, file.fileno(), new, os.path.join(self.folder, _ATTEMPT))
                self.update_if_room(sent=stamp, offset=size)
            else:
                self.update_if_room(sent=stamp, expect=self.replace(file.fileno(), size, mtime_ns))

    def keep(self, cause: OSError, *, whole: bool = True) -> OSError:
        """Leave the bytes for later. Returns the error to report, which says where they are."""
        self.leave_to_recover()
        with contextlib.suppress(OSError), open(self.data, "rb") as file:
            os.fsync(file.fileno())
            self.update(closed=whole)
        self.release()
        start = f" from byte {self.state.offset} on" if self.state.appends and self.state.offset else ""
        return with_note(cause, f"the data is kept in {self.data}{start}, for `autopatch recover` to send")

    def discard(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            for name in sorted(os.listdir(self.folder), key="data".__ne__):  # without its data, it is no spool
                os.unlink(os.path.join(self.folder, name))
            os.rmdir(self.folder)
        self.release()

    def replace(self, descriptor: int, size: int, mtime_ns: int, check: Callable[[], object] = object) -> str | None:
        """Returns what to expect next time. `check` is called once the bytes are read, and may raise."""
        expect = self.state.expect
        whole = None if expect is None else size_for_one_piece(self.location, size)
        writers = {self.writer: mtime_ns}
        committed: Callable[[], object] = object
        with Upload(
            self.location,
            mtime_ns=mtime_ns,
            expect=expect,
            attributes=self._inherited(),
            writers=writers,
            size=size,
            in_one_piece=whole,
        ) as upload:
            if self.state.format == FORMAT and (self.state.log or self.flushed_size() is not None):
                committed = self._history.write(upload, descriptor, size)
            else:
                upload.write_from(descriptor, range(size))
            check()
            with ignoring(means_changed):
                etag = upload.commit()
                committed()
                return None if expect is None else etag or None
        raise error(errno.ESTALE, self.location, "another writer has changed the object")


def read_state(folder: str) -> tuple[State, Location]:
    fields = read_json(os.path.join(folder, "state.json"))
    if fields["format"] > (DATABASE_FORMAT if os.path.exists(os.path.join(folder, DATABASE)) else FORMAT):
        raise ValueError(f"it is in format {fields['format']}, which needs a newer autopatch")
    state = State(**fields)
    if not (location := locate_recorded(state.location)):
        raise ValueError("it names no location")
    return state, location


def folders() -> list[str]:
    return claims.subfolders("spool")


def is_being_written(spool: Spool) -> bool:
    """Each writing descriptor holds a shared lock on `data`, and its copies, mappings and heirs share that."""
    with open(spool.data, "rb", buffering=0) as file:
        return not claims.try_lock(file.fileno())


def sweep(found: Iterable[str], adopt: Callable[[str], Spool | None]) -> None:
    """Remove the spools that were all sent when their owners ended, and tell of the others."""
    for folder in found:
        with contextlib.suppress(ValueError, OSError):
            if not (spool := adopt(folder)):
                continue
            try:
                if is_being_written(spool):
                    continue
                if spool.is_worth_sending():
                    log.warning(UNSENT)
                else:
                    spool.discard()
            finally:
                spool.release()


def digest_of(path: str) -> bytes:
    hasher = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(2**20):
            hasher.update(chunk)
    return hasher.digest()
