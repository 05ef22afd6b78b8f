"""What the opening of an object brought: its version, and all of a small one or the first block of a large one.

Each record is one file, under a hash of its location. So the file system is the index, and there is no lock or handle
that a kill or a fork could spoil: SQLite and LMDB both forbid carrying a connection across `fork`. A record is written
by one call and counts only if it has its stated length. Its file's time is that of its last use.

The files are spread over shards. A table counts each shard's bytes, so nothing ever looks at them all.
"""

import contextlib
import hashlib
import json
import random
import struct
import time
from array import array
from typing import NamedTuple

from autopatch.base import workspace
from autopatch.base.originals import os
from autopatch.storage import changes
from autopatch.storage.location import Location
from autopatch.storage.processes import boot_id
from autopatch.storage.stores import server_of
from autopatch.storage.stores.protocol import Object

SMALL = 2 * 2**20  # such a file is kept whole
_FOLDER, _SIZES = "records", "sizes"
_SHARDS = 1024
_COUNT = struct.Struct("q")
# Rewritten in place. It repeats the record's id, in case the file has been replaced since it was read.
_CONFIRMATION = struct.Struct(f"<8sq{changes.TOKEN}s")
_HEADER = struct.Struct("<8sII")  # the id, and the lengths of the description and the content
_START = _CONFIRMATION.size + _HEADER.size
_PAGE = 4096
_MOST_KEPT = 256  # files that a sweep looks at in vain, before it takes the other shards to be alike
_jitter = random.SystemRandom()


class Confirmation(NamedTuple):
    """Taken before the request that shows a version to be the present one."""

    time_ns: int
    token: bytes

    @classmethod
    def now(cls, location: Location) -> "Confirmation":
        return cls(time.time_ns(), changes.token(location))

    def holds(self, location: Location, seconds: float) -> bool:
        return 0 <= time.time_ns() - self.time_ns < seconds * 1e9 and changes.is_current(location, self.token)


class Opened(NamedTuple):
    version: Object
    first_bytes: bytes
    confirmation: Confirmation
    record_id: bytes = b""  # if it comes from a record

    @property
    def is_whole(self) -> bool:
        return len(self.first_bytes) == self.version.size


def load(location: Location) -> Opened | None:
    with contextlib.suppress(OSError, ValueError, TypeError, struct.error):  # there is none, or it was cut short
        descriptor = workspace.open_in(_FOLDER, _name(location)[1], os.O_RDONLY)
        try:
            return _read(descriptor, location)
        finally:
            os.close(descriptor)
    return None


def _read(descriptor: int, location: Location) -> Opened | None:
    status, front = os.fstat(descriptor), os.pread(descriptor, _START, 0)
    confirmed_id, *confirmation = _CONFIRMATION.unpack_from(front)
    record_id, described, length = _HEADER.unpack_from(front, _CONFIRMATION.size)
    if status.st_size != _START + described + length or status.st_uid != os.geteuid():
        return None
    version = Object(location, *json.loads(os.pread(descriptor, described, _START)))
    content = os.pread(descriptor, length, _START + described)
    os.utime(descriptor)
    confirmed = Confirmation(*confirmation) if confirmed_id == record_id else Confirmation(0, b"")
    return Opened(version, content, confirmed, record_id)


def confirm(opened: Opened) -> None:
    with contextlib.suppress(OSError):  # it has been evicted
        descriptor = workspace.open_in(_FOLDER, _name(opened.version.location)[1], os.O_WRONLY)
        try:
            os.pwrite(descriptor, _CONFIRMATION.pack(opened.record_id, *opened.confirmation), 0)
        finally:
            os.close(descriptor)


def add(opened: Opened) -> None:
    """Unless there is one already, or the disk refuses."""
    version, record_id = opened.version, os.urandom(8)
    fields = version.size, version.etag, version.uploaded_ns, dict(version.attributes), version.seen_ns
    description = json.dumps([*fields, version.version_id]).encode()
    header = _HEADER.pack(record_id, len(description), len(opened.first_bytes))
    parts = [_CONFIRMATION.pack(record_id, *opened.confirmation), header, description, opened.first_bytes]
    shard, name = _name(version.location)
    with contextlib.suppress(OSError):
        descriptor = workspace.open_in(_FOLDER, name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            _count(shard, _on_disk(sum(map(len, parts))))  # first: a kill must not leave a shard that looks empty
            os.writev(descriptor, parts)
            if not boot_id():
                os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove(location: Location) -> None:
    with contextlib.suppress(OSError):
        shard, name = _name(location)
        size = os.stat(path := os.path.join(workspace.known_folder(_FOLDER), name)).st_size
        os.unlink(path)
        _count(shard, -_on_disk(size))


def total_size() -> int:
    return sum(_sizes())


def sizes_of_all() -> list[int]:
    """This does look at every file."""
    return [_on_disk(status.st_size) for shard in range(_SHARDS) for _, status in _files_in(shard)]


def sweep(excess: int, used_before: float) -> int:
    """Remove the records that were last used before that time, from random shards. Returns the bytes freed."""
    shards = [shard for shard, size in enumerate(_sizes()) if size]
    _jitter.shuffle(shards)
    freed = kept = 0
    while shards and freed < excess and kept < _MOST_KEPT:
        left = 0
        for path, status in _files_in(shard := shards.pop()):
            if status.st_mtime < used_before and freed < excess:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
                freed, kept = freed + _on_disk(status.st_size), 0
            else:
                left, kept = left + _on_disk(status.st_size), kept + 1
        _count(shard, left, is_total=True)
    return freed


def clear() -> list[int]:
    """Returns their sizes."""
    sizes = []
    for shard in range(_SHARDS):
        for path, status in _files_in(shard):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
                sizes.append(_on_disk(status.st_size))
        with contextlib.suppress(OSError):
            os.rmdir(_folder_of(shard))
    with contextlib.suppress(OSError):
        os.unlink(os.path.join(workspace.known_folder(_FOLDER), _SIZES))
    return sizes


def _name(location: Location) -> tuple[int, str]:
    """The shard, and the path in our folder. Records are not synced, so none is trusted after a reboot."""
    identity = (boot_id(), server_of(location).endpoint, location.cluster, location.bucket, location.key)
    digest = hashlib.sha256(ascii(identity).encode()).hexdigest()
    shard = int(digest[:4], 16) % _SHARDS
    return shard, f"{shard:03x}/{digest[4:36]}"


def _folder_of(shard: int) -> str:
    return f"{workspace.known_folder(_FOLDER)}/{shard:03x}"


def _files_in(shard: int) -> list[tuple[str, os.stat_result]]:
    found = []
    with contextlib.suppress(FileNotFoundError), os.scandir(_folder_of(shard)) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                found.append((entry.path, entry.stat()))
    return found


def _on_disk(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


def _sizes() -> "array[int]":
    with contextlib.suppress(FileNotFoundError):
        descriptor = workspace.open_in(_FOLDER, _SIZES, os.O_RDONLY)
        try:
            return array(_COUNT.format, os.pread(descriptor, _SHARDS * _COUNT.size, 0))
        finally:
            os.close(descriptor)
    return array(_COUNT.format)


def _count(shard: int, size: int, *, is_total: bool = False) -> None:
    """Without a lock. Two writers seldom meet in one shard, and its next sweep counts it afresh."""
    descriptor, place = workspace.open_in(_FOLDER, _SIZES, os.O_RDWR | os.O_CREAT), shard * _COUNT.size
    try:
        if not is_total and (before := os.pread(descriptor, _COUNT.size, place)):
            size += _COUNT.unpack(before)[0]
        os.pwrite(descriptor, _COUNT.pack(max(size, 0)), place)
    finally:
        os.close(descriptor)
