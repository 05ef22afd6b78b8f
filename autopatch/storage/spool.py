"""Bytes on this node that are bound for a bucket. They are removed only once the bucket has them.

Each spool is a folder holding `data` and `state.json`, and its owner holds a lock on the folder. The fields of `State`
are the format, which docs/petrel.md describes; every later version must read it.
"""

import contextlib
import dataclasses
import errno
import json
import os
import random
import time
from collections.abc import Iterator

from autopatch.base import log
from autopatch.storage import config, download, workspace
from autopatch.storage.errors import error, means_changed, means_no_object, with_note
from autopatch.storage.location import Location, locate
from autopatch.storage.upload import ABSENT, LARGEST_COPY, PART, Upload, joins_conditionally, kept_headers, writers_of

FORMAT = 1
_APPEND_SECONDS = 300  # how long to compete with other appenders
_COPY_STEP = 8 * PART
_jitter = random.SystemRandom()


@dataclasses.dataclass
class State:
    location: str
    endpoint: str
    appends: bool = False  # the bytes from `offset` on are added to the object; otherwise `data` replaces it
    offset: int = 0
    expect: str | None = None  # the ETag that the object must still have
    sent: list[int] | None = None  # the size and mtime of `data` when the bucket last had all of it
    closed: bool = False  # the program had finished writing
    log: bool = False  # it is of use even if it was not finished
    format: int = FORMAT


class Spool:
    def __init__(self, folder: str, claim: int, state: State, location: Location) -> None:
        self.folder = folder
        self.data = os.path.join(folder, "data")
        self.writer = os.path.basename(folder)
        self.state = state
        self.location = location
        self._claim: int | None = claim

    @classmethod
    def create(cls, location: Location) -> "Spool":
        try:
            endpoint = config.cluster_of(location).endpoint
        except OSError:
            endpoint = ""  # the bytes are worth keeping all the more
        try:
            spool = cls(*workspace.new_claimed_folder("spool"), State(location.url, endpoint), location)
            os.close(os.open(spool.data, os.O_WRONLY | os.O_CREAT, 0o644))
            spool.update()
        except OSError as cause:
            raise workspace.explain_full_disk(cause, location.path) from None
        return spool

    @classmethod
    def adopt(cls, folder: str) -> "Spool | None":
        """None if its owner is alive. ValueError if it cannot be understood."""
        if (claim := workspace.claim(folder)) is None:
            return None
        try:
            with open(os.path.join(folder, "state.json"), encoding="utf-8") as file:
                fields = json.load(file)
            if fields["format"] > FORMAT:
                raise ValueError(f"it is in format {fields['format']}, which needs a newer autopatch")
            state = State(**fields)
            if not (location := locate(state.location)):
                raise ValueError("it names no location")
        except (OSError, ValueError, KeyError, TypeError) as cause:
            os.close(claim)
            raise ValueError(f"cannot read the spool {folder}: {cause}") from None
        return cls(folder, claim, state, location)

    def update(self, **changes: object) -> None:
        self.state = dataclasses.replace(self.state, **changes)  # type: ignore[arg-type]
        workspace.write_json(os.path.join(self.folder, "state.json"), dataclasses.asdict(self.state))

    def stamp(self) -> list[int]:
        status = os.stat(self.data)
        return [status.st_size, status.st_mtime_ns]

    def fresh_stamp(self) -> list[int]:
        """File times move in ticks of some milliseconds. After this, even a write in the same tick shows."""
        status = os.stat(self.data)
        os.utime(self.data, ns=(status.st_atime_ns, status.st_mtime_ns - 1))
        return self.stamp()

    def has_unsent(self) -> bool:
        return self.stamp() != self.state.sent

    def send(self) -> None:
        stamp = self.fresh_stamp()
        size, mtime_ns = stamp
        with open(self.data, "rb", buffering=0) as file:
            if self.state.appends:
                self._append(file.fileno(), size)
                self.update(sent=stamp, offset=size)
            else:
                self.update(sent=stamp, expect=self._replace(file.fileno(), size, mtime_ns))

    def keep(self, cause: OSError) -> OSError:
        """Leave the bytes for later. Returns the error to report, which says where they are."""
        with contextlib.suppress(OSError), open(self.data, "rb") as file:
            os.fsync(file.fileno())
            self.update(closed=True)
        self.let_go()
        start = f" from byte {self.state.offset} on" if self.state.appends and self.state.offset else ""
        return with_note(cause, f"the data is kept in {self.data}{start}, for `autopatch recover` to send")

    def discard(self) -> None:
        for name in ("data", "state.json", "state.json.new"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(self.folder, name))
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(self.folder)
        self.let_go()

    def let_go(self) -> None:
        claim, self._claim = self._claim, None
        if claim is not None:
            os.close(claim)

    def _replace(self, descriptor: int, size: int, mtime_ns: int) -> str | None:
        """Returns what to expect next time."""
        expect = self.state.expect
        whole = None if expect is None else self._size_for_one_piece(size)
        writers = {self.writer: mtime_ns}
        with Upload(self.location, mtime_ns=mtime_ns, expect=expect, writers=writers, in_one_piece=whole) as upload:
            upload.write_from(descriptor, range(size))
            try:
                etag = upload.commit()
            except OSError as cause:
                if means_changed(cause):
                    raise error(errno.ESTALE, self.location, "another writer has changed the object") from None
                raise
        return None if expect is None else etag or None

    def _size_for_one_piece(self, size: int) -> int | None:
        """For an upload with a condition, which some servers check only if it comes in one request."""
        return size if PART < size <= LARGEST_COPY and not joins_conditionally(self.location) else None

    def _append(self, descriptor: int, size: int) -> None:
        """S3 cannot append. So the object is rewritten, on condition that nobody else has done so meanwhile."""
        started = time.monotonic()
        while True:
            try:
                return self._try_append(descriptor, size)
            except OSError as cause:
                waited = time.monotonic() - started
                if not means_changed(cause) or waited > _APPEND_SECONDS:
                    raise
            time.sleep(_jitter.uniform(0, min(waited, 1)))

    def _try_append(self, descriptor: int, size: int) -> None:
        writer, start = self.writer, self.state.offset
        present, first_block = None, b""
        try:
            present, first_block = download.first_block(self.location)
        except OSError as cause:
            if not means_no_object(cause):
                raise
        writers = writers_of(present) if present else {}
        start = max(start, writers.pop(writer, 0))  # an earlier try may have worked after all
        if present and start >= size:
            return
        expect, headers = (present.etag, kept_headers(present)) if present else (ABSENT, {})
        whole = self._size_for_one_piece((present.size if present else 0) + size - start)
        writers[writer] = size
        with Upload(self.location, expect=expect, headers=headers, writers=writers, in_one_piece=whole) as upload:
            if present and present.size >= PART and not whole:
                upload.begin_with(present)
            elif present:
                upload.write(first_block)
                for at in range(len(first_block), present.size, _COPY_STEP):
                    upload.write(download.read_range(present, range(at, min(at + _COPY_STEP, present.size))))
            upload.write_from(descriptor, range(start, size))
            upload.commit()


def folders() -> Iterator[str]:
    return (entry.path for entry in list(os.scandir(workspace.folder("spool"))))


def is_being_written(spool: Spool) -> bool:
    """Each writing descriptor holds a shared lock on `data`, and its copies, mappings and heirs share that."""
    with open(spool.data, "rb", buffering=0) as file:
        return not workspace.try_lock(file.fileno())


def sweep() -> None:
    """Remove the spools that were all sent when their owners ended, and tell of the others."""
    for folder in folders():
        with contextlib.suppress(ValueError, OSError):
            if not (spool := Spool.adopt(folder)):
                continue
            try:
                if is_being_written(spool):
                    continue
                if spool.has_unsent():
                    log.warning("an earlier process left data that it had not uploaded; run `autopatch recover`")
                else:
                    spool.discard()
            finally:
                spool.let_go()
