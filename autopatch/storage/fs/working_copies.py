"""The long-lived form of `editable`: local paths for a library that keeps a file open and edits it in place.

A copy is a draft, so the process sees its own file, and it is sent at exit or recovered after a kill as others are.
"""

import contextlib
import errno
import threading
import zlib
from collections.abc import Iterator

from autopatch.base import forks, workspace
from autopatch.base.originals import os
from autopatch.storage.cache import eviction
from autopatch.storage.cache.entry import Entry
from autopatch.storage.errors import error, until_unchanged
from autopatch.storage.fs import destinations, files, lookup
from autopatch.storage.location import Location
from autopatch.storage.stores import address, objects, server_of
from autopatch.storage.stores.protocol import ABSENT
from autopatch.storage.writes import database_spool, drafts, spool
from autopatch.storage.writes.database_draft import DatabaseDraft, Handle, locked
from autopatch.storage.writes.database_spool import DatabaseSpool
from autopatch.storage.writes.spool import Spool
from autopatch.storage.writes.working_copy import WorkingCopy

_GATES = 256

_checking_out = threading.RLock()  # two threads that open one file get one copy


def of_file(location: Location) -> WorkingCopy | None:
    """The copy that this process has already."""
    return next((draft for draft in drafts.at(location) if isinstance(draft, WorkingCopy)), None)


@contextlib.contextmanager
def check_out_file(location: Location, mode: str) -> Iterator[WorkingCopy]:
    """A private copy, which the library opens in the block. `mode` is `w`, `x`, `a` or `r+`, as in HDF5."""
    with _checking_out:
        location = lookup.resolve(location) if mode == "r+" else destinations.where_to_write(location)
        if mode == "x" and lookup.exists(location):
            raise error(errno.EEXIST, location)
        if copy := of_file(location):
            with copy.uploads_paused():
                if not copy.done:
                    yield copy
                    return
        _take_over(location)
        eviction.make_room(0)  # native code cannot be asked to write again
        copy = WorkingCopy(location)
        try:
            if mode == "r+" or (mode == "a" and objects.head(location)):
                until_unchanged(lambda: copy.start_from(*files.find(location), appends=False))
            elif mode != "w":
                copy.spool.update(expect=ABSENT)
        except BaseException:
            copy.abandon()
            raise
        drafts.add(copy)
        yield copy


def check_out_database(location: Location, engine: str, *, create: bool) -> Handle:
    """On the node's copy of the present version, which is made if there is none."""
    location = lookup.resolve(location)
    with _gate(location):
        if handle := _join(location):
            return handle
        _take_over(location)
        if is_new := create and not objects.head(location):
            destinations.where_to_write(location)
        eviction.make_room(0)
        new = Spool.create(location)
        with contextlib.ExitStack() as held:
            try:
                database = DatabaseSpool.out_of(new, engine)
                held.callback(database.join())
                new.release()  # now, because a fork during the download would keep the folder locked
                if not is_new:
                    os.unlink(database.data)
                    until_unchanged(lambda: _fill(database))
                return _first_handle(DatabaseDraft(database))
            except BaseException:
                new.discard()
                raise


def join_database(location: Location) -> Handle | None:
    """For a reader, which is to see what the node's writers commit. None if there is no writer."""
    if not any(_spools_of(location)):
        return None
    with _gate(location):
        return _join(location)


def _take_over(location: Location) -> None:
    """From this process's other writes, such as that of `NamedTemporaryFile`, whose name the library was given."""
    for draft in drafts.at(location):
        if not isinstance(draft, DatabaseDraft):
            draft.send()
            draft.abandon()


def _fill(new: DatabaseSpool) -> None:
    with Entry(*files.find(new.location)) as entry:
        entry.fetch()
        new.start_from(entry.path, entry.version)


def _join(location: Location) -> Handle | None:
    ours = [draft for draft in drafts.at(location) if isinstance(draft, DatabaseDraft)]
    for draft in reversed(ours):
        if draft.is_current(_etag(location)) and (handle := draft.new_handle()):
            return handle
    for other in _spools_of(location):
        with contextlib.suppress(FileNotFoundError), locked(other.folder):
            other.reload()
            if other.has_users() and other.state.expect == _etag(location):
                return _first_handle(DatabaseDraft(other))
    return None


def _first_handle(draft: DatabaseDraft) -> Handle:
    handle = draft.new_handle()
    assert handle
    drafts.add(draft)
    return handle


def _etag(location: Location) -> str:
    return version.etag if (version := objects.head(location)) else ABSENT


def _spools_of(location: Location) -> Iterator[DatabaseSpool]:
    endpoint = server_of(location).endpoint
    return filter(None, (database_spool.of(location, endpoint, folder) for folder in spool.folders()))


@contextlib.contextmanager
def _gate(location: Location) -> Iterator[None]:
    """Workers that open a database at once make one copy between them. Databases share a fixed number of gates."""
    number = zlib.crc32(repr(address(location)).encode(errors="replace")) % _GATES
    os.makedirs(path := os.path.join(workspace.folder("gates"), str(number)), exist_ok=True)
    with locked(path):
        yield


forks.in_child(_checking_out._at_fork_reinit, forks.Stage.LOCKS)  # type: ignore[attr-defined]
