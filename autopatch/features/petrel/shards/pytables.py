from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.shards.finalizers import until_finalizing
from autopatch.features.petrel.table import staged
from autopatch.storage import fs
from autopatch.storage.location import locate
from autopatch.storage.writes.working_copy import Library, WorkingCopy

_copies: dict[Any, WorkingCopy] = {}  # of each open file, which PyTables holds on to as well


def _files_at(path: str) -> list[Any]:
    return [file for file, copy in list(_copies.items()) if copy.path == path]


_LIBRARY = Library(
    flush=lambda path: [file.flush() for file in _files_at(path)],
    close=lambda path: [file.close() for file in _files_at(path)],
)


@patch("tables.file:File._g_new")
def pytables_open(original: Function, self: Any, /, name: Any, pymode: Any, **params: Any) -> Any:
    """Let PyTables, and so pandas' HDF5, use a remote file through a local copy.

    Why: it opens the path in native code.
    """
    is_in_memory = params.get("DRIVER") == "H5FD_CORE" and not params.get("DRIVER_CORE_BACKING_STORE")
    if not (location := locate(name)) or (is_in_memory and (pymode == "w" or params.get("DRIVER_CORE_IMAGE"))):
        return original(self, name, pymode, **params)
    if pymode == "r" or (is_in_memory and fs.lookup.is_file(location)):
        with fs.local_copies.read_file(location) as cached:
            return original(self, cached, pymode, **params)
    if is_in_memory:
        return original(self, name, pymode, **params)
    with fs.working_copies.check_out_file(location, pymode) as copy, copy.opening(_LIBRARY):
        original(self, copy.path, "w" if copy.is_new else pymode, **params)
        _copies[self] = copy
    return None


@patch("tables.file:File.close")
@until_finalizing
def pytables_close(original: Function, self: Any, /) -> Any:
    """Upload a remote file when its last handle is closed, and raise if that fails.

    Why: HDF5 knows only the local copy.
    """
    if not (copy := _copies.pop(self, None)):
        return original(self)
    with copy.closing_natively():
        return original(self)


PATCHES = [
    staged("tables:is_hdf5_file", "tables:is_pytables_file", reads="filename"),
]
