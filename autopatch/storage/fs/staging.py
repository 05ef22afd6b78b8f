"""Local paths for native code, which opens them by itself. A path that is not remote comes back as it is.

    with readable(path) as local:
        return original(local)

With `folder=True` each gives a folder that exists, under any name. Only its plain files travel.
A library that goes on writing after the call needs `outputs` or `working_copies`.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from autopatch.storage import fs
from autopatch.storage.fs.strays import before_creating
from autopatch.storage.location import locate


def readable(path: Any, *, folder: bool = False) -> AbstractContextManager[Any]:
    """A copy that must not be written to."""
    if not (location := locate(path)):
        return nullcontext(path)
    return fs.local_copies.read_folder(location) if folder else fs.local_copies.read_file(location)


def writable(path: Any, *, folder: bool = False) -> AbstractContextManager[Any]:
    """A new path of the same name. Unless the block raises, it is uploaded, with any files written beside it."""
    if not (location := locate(path)):
        before_creating(path)
        return nullcontext(path)
    return fs.local_copies.write_folder(location) if folder else fs.local_copies.write_file(location)


def editable(path: Any, *, folder: bool = False) -> AbstractContextManager[Any]:
    """As `writable`, but it starts with the present content. ESTALE at the end if another writer has changed that."""
    if not (location := locate(path)):
        before_creating(path)
        return nullcontext(path)
    return fs.local_copies.edit_folder(location) if folder else fs.local_copies.edit_file(location)
