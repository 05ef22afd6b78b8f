"""The remote files that h5py has open. HDF5 keeps a file's name for each object in it, so they are known by that."""

import os
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote
from weakref import WeakValueDictionary

import h5py

from autopatch.base import shutdown
from autopatch.storage import fs
from autopatch.storage.location import Location
from autopatch.storage.writes.working_copy import Library, WorkingCopy

_STREAM = "autopatch-stream:"

copies: WeakValueDictionary[str, WorkingCopy] = WeakValueDictionary()  # by their local paths
_has_streamed = False


class Stream:
    """A file object for h5py, which takes its `repr` for the file's name."""

    def __init__(self, location: Location) -> None:
        global _has_streamed
        file = fs.files.open_file(location, "rb", buffering=0)
        self.read, self.readinto, self.seek, self.tell = file.read, file.readinto, file.seek, file.tell  # type: ignore[attr-defined]
        self._name = _STREAM + quote(os.fsencode(location.path))
        _has_streamed = True
        shutdown.at_exit(_close_streams)

    def __repr__(self) -> str:
        return self._name


def _name_of(identifier: Any) -> str:
    return os.fsdecode(h5py.h5f.get_name(identifier))


def copy_of(identifier: Any) -> WorkingCopy | None:
    """`identifier` is the `id` of a file, or of anything in it."""
    return copies.get(_name_of(identifier)) if copies and identifier.valid else None


def remote_path(identifier: Any) -> str | None:
    """As the program spelt it."""
    if not ((_has_streamed or copies) and identifier.valid):
        return None
    name = _name_of(identifier)
    if name.startswith(_STREAM):
        return unquote(name.removeprefix(_STREAM))
    return os.fsdecode(copy.spool.location.path) if (copy := copies.get(name)) else None


def _for_each_file(is_wanted: Callable[[str], bool], act: Callable[[Any], object]) -> None:
    """Also for those that only a dataset or a group keeps open."""
    h5f = h5py.h5f
    with h5py._objects.phil:
        for identifier in h5f.get_obj_ids(types=h5f.OBJ_FILE | h5f.OBJ_GROUP | h5f.OBJ_DATASET):
            if identifier.valid and is_wanted(_name_of(identifier)):
                act(h5py.File(identifier))


def _close_streams() -> None:
    """HDF5 closes what is left after Python has ended, and crashes if that means calling a file object."""
    _for_each_file(lambda name: name.startswith(_STREAM), h5py.File.close)


LIBRARY = Library(
    flush=lambda path: _for_each_file(path.__eq__, h5py.File.flush),
    close=lambda path: _for_each_file(path.__eq__, h5py.File.close),
)
