"""For native code, which opens paths by itself or writes to a stream."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from autopatch.base import workspace
from autopatch.base.originals import open, os
from autopatch.storage import download, drafts, eviction, files, tree
from autopatch.storage.cache import Entry
from autopatch.storage.errors import with_note
from autopatch.storage.location import Location
from autopatch.storage.spool import Spool
from autopatch.storage.upload import Upload

_Result = TypeVar("_Result")
_WRONG_PATH = (IsADirectoryError, NotADirectoryError)


def cache_entry(location: Location) -> Entry:
    """The present version in the cache, with little of it fetched yet."""
    if draft := drafts.holding_all_of(location):
        draft.send()
    return Entry(*files.find(location))


@contextlib.contextmanager
def local_copy(location: Location) -> Iterator[str]:
    """A path to read the whole file from. It is shared with other processes, so it must not be written to."""
    with download.until_unchanged(lambda: _fetched(location)) as entry:
        yield entry.path


def _fetched(location: Location) -> Entry:
    with contextlib.ExitStack() as on_error:
        entry = on_error.enter_context(cache_entry(location))
        entry.fetch()
        on_error.pop_all()
    return entry


@contextlib.contextmanager
def local_folder(folder: Location, last: str = "") -> Iterator[str]:
    """An empty folder to write to. Unless the block raises, its files are then uploaded into `folder`.

    last: the name of a file that refers to the others, and so must not appear before them.
    """
    with tree.if_allowed_to_list():
        tree.is_folder(folder)  # a wrong bucket or key is found before the work is done
    eviction.make_room(0)  # native code cannot be asked to write again
    with workspace.scratch_folder() as scratch:
        yield scratch
        spools = []
        for parent, _, names in os.walk(scratch):
            for path in (os.path.join(parent, name) for name in sorted(names)):
                spool = Spool.create(folder.child(os.path.relpath(path, scratch)))
                os.replace(path, spool.data)
                spool.update(closed=True)
                spools.append(spool)
    _send_all(sorted(spools, key=lambda spool: spool.location.name == last))


def _send_all(spools: list[Spool]) -> None:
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
def local_file(location: Location) -> Iterator[str]:
    """A path with the same name to write to."""
    tree.check_can_be_file(location)
    with local_folder(location.parent, last=location.name) as folder:
        yield os.path.join(folder, location.name)


def save(location: Location, write: Callable[[Any], _Result]) -> _Result:
    """Stream what `write` writes. If the upload fails, `write` is called again to keep the bytes on this node."""
    try:
        tree.check_can_be_file(location)
        drafts.supersede(location)
    except OSError as cause:
        raise cause if isinstance(cause, _WRONG_PATH) else _keep(location, write, cause) from None
    with Upload(location) as upload:
        try:
            result = write(upload)
        except BaseException:
            if not upload.failure:
                raise
        try:
            upload.commit()  # raises what `upload.write` raised, which native code turns into errors of its own
        except OSError as cause:
            upload.close()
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
