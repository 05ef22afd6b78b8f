import errno
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import h5py

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.shards import h5py_files
from autopatch.features.petrel.shards.finalizers import until_finalizing
from autopatch.storage import fs
from autopatch.storage.errors import error
from autopatch.storage.location import Location, locate

if TYPE_CHECKING:
    from autopatch.storage.writes.working_copy import WorkingCopy

_PHIL = h5py._objects.phil  # h5py's one lock. `__exit__` holds it, so it is always taken before a copy's.
_POSITIONAL = ("driver", "libver", "userblock_size", "swmr")
_ONE_FILE_DRIVERS = (None, "sec2", "stdio", "core")
_WRITING = {"w": "w", "w-": "x", "x": "x", "a": "a", "r+": "r+"}


@patch("h5py._hl.files:File.__init__")
def h5py_open(original: Function, self: Any, /, name: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
    """Let h5py read a remote file in ranges, and write one through a local copy that is uploaded when it closes.

    Why: it opens the path in native code.
    """
    driver = args[0] if args else kwargs.get("driver")
    if not (location := locate(name)) or driver == "ros3" or mode not in ("r", None, *_WRITING):
        return original(self, name, mode, *args, **kwargs)
    if driver not in _ONE_FILE_DRIVERS:
        raise error(errno.ENOTSUP, location, f"HDF5's driver {driver!r} does not work in a bucket")
    if mode not in _WRITING:
        return _open_to_read(original, self, location, args, kwargs)
    if not kwargs.get("backing_store", True):  # nothing is ever written
        if mode not in ("a", "r+") or not fs.lookup.is_file(location):
            return original(self, name, mode, *args, **kwargs)
        with fs.local_copies.read_file(location) as cached:
            return original(self, cached, mode, *args, **kwargs)
    with _PHIL, fs.working_copies.check_out_file(location, _WRITING[mode]) as copy, copy.opening(h5py_files.LIBRARY):
        original(self, copy.path, "w" if copy.is_new else mode, *args, **kwargs)
        return _tie(self, copy)


def _open_to_read(original: Function, self: Any, location: Location, args: Any, kwargs: dict[str, Any]) -> None:
    if copy := fs.working_copies.of_file(location):
        with _PHIL, copy.uploads_paused():
            if not copy.done:
                original(self, copy.path, "r", *args, **kwargs)
                return _tie(self, copy)
    # An object never grows, and the cache serves as well as memory does.
    unneeded = ("driver", "backing_store", "block_size", "swmr")
    args = [None if name in unneeded else value for name, value in zip(_POSITIONAL, args, strict=False)] + [*args[4:]]
    options = {name: value for name, value in kwargs.items() if name not in unneeded}
    original(self, h5py_files.Stream(location), "r", *args, **options)


def _tie(file: Any, copy: "WorkingCopy") -> None:
    h5py_files.copies[copy.path] = copy
    file._autopatch_upload = _WhenFreed(copy.note_dropped)


class _WhenFreed:
    """An attribute that was set last is freed last: after the one that keeps HDF5's file open."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def __del__(self) -> None:
        self._callback()


@patch("h5py._hl.files:File.close")
@until_finalizing
def h5py_close(original: Function, self: Any, /) -> Any:
    """Upload a remote file when its last handle is closed, and raise if that fails.

    Why: HDF5 knows only the local copy.
    """
    with _PHIL:
        if not (copy := h5py_files.copy_of(self.id)):
            return original(self)
        with copy.closing_natively():
            return original(self)


@patch("h5py._hl.files:File.filename")
@until_finalizing
def h5py_filename(original: Function, self: Any, /) -> Any:
    """Name a remote file by its location.

    Why: programs open it again by that name, in each worker.
    """
    return h5py_files.remote_path(self.id) or original(self)


@patch("h5py._hl.base:is_hdf5", aliases=["h5py:is_hdf5"])
def h5py_is_hdf5(original: Function, /, fname: Any) -> Any:
    """Let `is_hdf5` look at a remote file, where HDF5 does: at byte 0, 512, 1024 and so on.

    Why: it opens the path in native code.
    """
    if not (location := locate(fname)):
        return original(fname)
    if not fs.lookup.check(fs.lookup.is_file, location):
        return False
    with fs.files.open_file(location, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        for offset in (0, *(1 << power for power in range(9, size.bit_length()))):
            file.seek(offset)
            if file.read(8) == b"\x89HDF\r\n\x1a\n":
                return True
    return False
