"""Local files that stand for remote ones, behind the helpers of `staging`."""

import contextlib
import errno
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from autopatch.base.originals import open, os, shutil
from autopatch.base.scratch import scratch_file, scratch_folder
from autopatch.storage.cache import eviction, opening, reader
from autopatch.storage.cache.entry import Entry
from autopatch.storage.errors import check_writable, error, kind_of, until_unchanged, with_note
from autopatch.storage.fs import destinations, files, lookup, tree
from autopatch.storage.location import Location
from autopatch.storage.stores import objects
from autopatch.storage.stores.protocol import ABSENT, Object
from autopatch.storage.workers import for_each
from autopatch.storage.writes import drafts
from autopatch.storage.writes.spool import Spool, digest_of
from autopatch.storage.writes.upload import TOO_MANY_PARTS, Upload

_Result = TypeVar("_Result")
_AT_ONCE = 16
_VERY_LARGE = 200 * 2**30  # its parts are of 128 MiB, and 10,000 of those hold 1.2 TiB
_WRONG_PATH = (IsADirectoryError, NotADirectoryError)


def cache_entry(location: Location) -> Entry:
    """The present version in the cache, with little of it fetched yet."""
    return Entry(*_find(location))


def _find(location: Location) -> tuple[Object, bytes]:
    if draft := drafts.with_present_content(location):
        draft.send()
    return files.find_to_read(location)


@contextlib.contextmanager
def read_file(location: Location) -> Iterator[str]:
    """A path to read the whole file from. It may be shared with other processes, so it must not be written to."""
    with contextlib.ExitStack() as held:
        yield until_unchanged(lambda: _fetched(location, held))[1]


def _fetched(location: Location, held: contextlib.ExitStack) -> tuple[Object, str]:
    """The version, and a path that lasts as long as `held`."""
    reader.is_read_whole[location.suffix] = True
    version, first_bytes = _find(location)
    if opening.is_small(version):
        content, suffix = opening.whole(version, first_bytes), version.location.suffix
        return version, eviction.with_room(lambda: held.enter_context(scratch_file(content, suffix)), location.path)
    with contextlib.ExitStack() as on_error:
        entry = on_error.enter_context(Entry(version, first_bytes))
        entry.fetch()
        held.push(on_error.pop_all())
    return version, entry.path


def copy_out(location: Location, path: str) -> Object:
    """A private copy, for native code that writes to it or refuses links. Returns its version."""
    with contextlib.ExitStack() as held, opening.afresh():
        version, cached = until_unchanged(lambda: _fetched(location, held))
        os.makedirs(os.path.dirname(path), exist_ok=True)
        eviction.with_room(lambda: shutil.copyfile(cached, path), location.path)
        return version


def _names_in(folder: Location) -> Iterator[str]:
    """Of the files at any depth, relative to the folder."""
    for name, is_folder in tree.entries(folder):
        yield from (f"{name}/{each}" for each in _names_in(folder.child(name))) if is_folder else [name]


@contextlib.contextmanager
def read_folder(folder: Location) -> Iterator[str]:
    with scratch_folder() as scratch:
        for_each(lambda name: copy_out(folder.child(name), f"{scratch}/{name}"), _names_in(folder), _AT_ONCE)
        yield scratch


@contextlib.contextmanager
def write_folder(folder: Location, last: str = "", edited: Collection[str] | None = None) -> Iterator[str]:
    """A folder to write to. Unless the block raises, its files are then uploaded into `folder`.

    last: the name of a file that refers to the others, and so must not appear before them.
    edited: the files that it starts with. Then only changes are sent, and never over another writer's.
    """
    check_writable(folder)
    with lookup.if_allowed_to_list():
        lookup.is_folder(folder)  # a wrong bucket or key is found before the work is done
    eviction.make_room(0)  # native code cannot be asked to write again
    with scratch_folder() as scratch:
        versions = {name: copy_out(folder.child(name), f"{scratch}/{name}") for name in edited or ()}
        digests = {name: digest_of(f"{scratch}/{name}") for name in versions}
        yield scratch
        spools = []
        for name, path in files_in(scratch):
            if name in digests and digests.pop(name) == digest_of(path):
                continue
            is_edited = edited is not None and last in ("", name)  # not a file beside the one that is edited
            expect = versions[name].etag if name in versions else ABSENT
            spools.append(into_spool(path, folder.child(name), expect if is_edited else None))
            if name in versions:
                spools[-1].inherit(versions[name])
    send_all(sorted(spools, key=lambda spool: spool.location.name == last))
    for name in digests:  # those that the block has deleted
        if (present := objects.head(folder.child(name))) and present.etag != versions[name].etag:
            raise error(errno.ESTALE, present.location, "another writer has changed the object")
        if present:
            tree.remove_file(present.location)


def edit_folder(folder: Location) -> contextlib.AbstractContextManager[str]:
    check_writable(folder)
    return write_folder(folder, edited=list(_names_in(folder)) if lookup.exists(folder) else [])


def files_in(folder: str) -> Iterator[tuple[str, str]]:
    """Of each file at any depth of a local folder: its name in there, and its path."""
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in sorted(names)):
            yield os.path.relpath(path, folder), path


def into_spool(path: str, location: Location, expect: str | None = None) -> Spool:
    """Move a whole file there."""
    spool = Spool.create(location)
    os.replace(path, spool.data)
    spool.update(closed=True, expect=expect)
    return spool


def send_all(spools: list[Spool]) -> None:
    while spools:
        try:
            drafts.supersede(spools[0].location)
            spools[0].send()
        except OSError as cause:
            for spool in spools:
                cause = spool.keep(cause)
            raise cause from None
        spools.pop(0).discard()


@contextlib.contextmanager
def write_file(location: Location, edited: Collection[str] | None = None) -> Iterator[str]:
    location = destinations.where_to_write(location)
    with write_folder(location.parent, location.name, edited) as folder:
        yield os.path.join(folder, location.name)


def edit_file(location: Location) -> contextlib.AbstractContextManager[str]:
    return write_file(location, edited=[location.name] if lookup.is_file(location) else [])


def save(location: Location, write: Callable[[Any], _Result], size: int | None = None) -> _Result:
    """Stream what `write` writes. If the upload fails, `write` is called again to keep the bytes on this node."""
    check_writable(location)
    try:
        location = destinations.where_to_write(location)
        drafts.supersede(location)
    except OSError as cause:
        raise cause if isinstance(cause, _WRONG_PATH) else _keep(location, write, cause) from None
    with Upload(location, size=size) as upload:
        try:
            result = write(upload)
        except BaseException:
            if not upload.failure:
                raise
        try:
            upload.commit()  # raises what `upload.write` raised, which native code turns into errors of its own
        except OSError as cause:
            upload.close()
            if kind_of(cause) == TOO_MANY_PARTS and size is None:  # the server wants equal ones, so they cannot grow
                return save(location, write, _VERY_LARGE)
            raise _keep(location, write, cause) from None
    return result


def _keep(location: Location, write: Callable[[Any], object], cause: OSError) -> OSError:
    spool = None
    try:
        spool = Spool.create(location)
        with open(spool.data, "wb") as file:
            write(file)
    except Exception as second:
        if spool:
            spool.discard()
            if eviction.clear():  # the disk may have been full
                return _keep(location, write, cause)
        return with_note(cause, f"keeping the data on this node failed too ({second})")
    return spool.keep(cause)
