"""The checkpoints that fake tensors came from."""

import io
import os
import threading
import weakref
import zipfile
from collections.abc import Callable
from functools import cached_property
from typing import Any

_CHUNK = 16 * 2**20


class Checkpoint:
    """Stays open, so that it reads the file that was loaded, wherever the program goes in the meantime."""

    def __init__(self, source: Any, ask_etag: Callable[[], object] | None = None) -> None:
        """source: a path, or the file's bytes. ask_etag: given for a path in a bucket."""
        self._ask_etag = ask_etag
        self._lock, self._process = threading.Lock(), os.getpid()
        self.file: Any
        if isinstance(source, memoryview):
            self.name, self.file = "", io.BytesIO(source)
        else:
            self.file = open(source, "rb")  # noqa: SIM115
            self.name = os.fsdecode(source if ask_etag else os.path.abspath(source))
        weakref.finalize(self, self.file.close)
        self._loaded_version = self._version()

    def _version(self) -> object:
        if self._ask_etag:
            return self._ask_etag()
        status = os.stat(self.name) if self.name else None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns)

    def change(self) -> str | None:
        """What has happened to the file since it was loaded, if anything."""
        try:
            return None if self._version() == self._loaded_version else f"{self.name} has changed since it was loaded"
        except FileNotFoundError:
            return f"{self.name} is gone"

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(self.file)

    def read(self, place: int | str, into: memoryview) -> None:
        """place: an offset, or the name of a record in torch's zip format."""
        if self._process != os.getpid():
            self._reopen()
        with self._lock:
            try:
                self._read(place, into)
            except (OSError, EOFError, zipfile.BadZipFile) as cause:
                raise OSError(self.change() or f"{self.name} cannot be read: {cause}") from cause
            # An open object in a bucket is pinned to its version. A local file can be written to at any time.
            if not self._ask_etag and (change := self.change()):
                raise OSError(change)

    def _reopen(self) -> None:
        """A forked child would share the file's position with its parent and siblings, and read their bytes."""
        if self.name:
            file = open(self.name, "rb")  # noqa: SIM115
            weakref.finalize(self, file.close)
            if change := self.change():
                raise OSError(change)
            self.file = file
            vars(self).pop("_archive", None)
        self._lock, self._process = threading.Lock(), os.getpid()

    def _read(self, place: int | str, into: memoryview) -> None:
        if isinstance(place, str):
            folder = self._archive.infolist()[0].filename.partition("/")[0]
            source: Any = self._archive.open(f"{folder}/{place}")
        else:
            source = self.file
            source.seek(place)
        while into:
            if not (count := source.readinto(into[:_CHUNK])):
                raise EOFError("it ends early")
            into = into[count:]
