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
from typing import NamedTuple

from autopatch.base import workspace
from autopatch.base.originals import open, os
from autopatch.storage import changes
from autopatch.storage.location import Location
from autopatch.storage.processes import boot_id
from autopatch.storage.shared_tables import shared_table
from autopatch.storage.stores import server_of
from autopatch.storage.stores.protocol import Object

SMALL = 2 * 2**20  # such a file is kept whole
_FOLDER = "records"
_SHARDS = 256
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
    status, front = os.fstat(descriptor), os.pread(descriptor, _PAGE, 0)
    confirmed_id, *confirmation = _CONFIRMATION.unpack_from(front)
    record_id, described, length = _HEADER.unpack_from(front, _CONFIRMATION.size)
    if status.st_size != _START + described + length or status.st_uid != os.geteuid():
        return None
    description = front[_START:][:described] if _START + described <= _PAGE else os.pread(descriptor, described, _START)
    version = Object(location, *json.loads(description))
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
    """Unless the disk refuses."""
    version = opened.version
    fields = version.size, version.etag, version.uploaded_ns, dict(version.attributes), version.seen_ns
    description = json.dumps([*fields, version.version_id]).encode()
    record_id = hashlib.blake2s(description, digest_size=8).digest()
    header = _HEADER.pack(record_id, len(description), len(opened.first_bytes))
    parts = [_CONFIRMATION.pack(record_id, *opened.confirmation), header, description, opened.first_bytes]
    shard, name = _name(version.location)
    with contextlib.suppress(OSError):
        sizes, flags = _sizes(), os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            descriptor = workspace.open_in(_FOLDER, name, flags)
        except FileExistsError:  # not written over, as another process may be reading it
            remove(version.location)
            descriptor = workspace.open_in(_FOLDER, name, flags)
        try:
            sizes[shard] += _on_disk(sum(map(len, parts)))  # first: a kill must not leave a shard that looks empty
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
        _sizes()[shard] -= _on_disk(size)


def total_size() -> int:
    with contextlib.suppress(OSError):  # the disk has no room for the table, so it has taken no record
        return sum(_sizes())
    return 0


def count_small_files() -> int:
    """This does look at every record."""
    count = 0
    for path in (path for shard in range(_SHARDS) for path, _ in _files_in(shard)):
        with contextlib.suppress(OSError, ValueError, struct.error), open(path, "rb") as file:
            described = _HEADER.unpack_from(file.read(_START), _CONFIRMATION.size)[1]
            count += json.loads(file.read(described))[0] <= SMALL
    return count


def sweep(excess: int, used_before: float) -> int:
    """Remove the records that were last used before that time, from random shards. Returns the bytes freed."""
    shards = [shard for shard, size in enumerate(_sizes()) if size] if total_size() else []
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
        _sizes()[shard] = left
    return freed


def clear() -> bool:
    """Returns whether there were any."""
    found = False
    for shard in range(_SHARDS):
        for path, _ in _files_in(shard):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
                found = True
        with contextlib.suppress(OSError):
            os.rmdir(_folder_of(shard))
    with contextlib.suppress(OSError):
        os.unlink(f"{workspace.known_folder(_FOLDER)}/table")
    return found


def _name(location: Location) -> tuple[int, str]:
    """The shard, and the path in our folder. Records are not synced, so none is trusted after a reboot."""
    identity = (boot_id(), server_of(location).endpoint, location.cluster, location.bucket, location.key)
    digest = hashlib.sha256(ascii(identity).encode()).hexdigest()
    shard = int(digest[:2], 16)
    return shard, f"{shard:02x}/{digest[2:34]}"


def _folder_of(shard: int) -> str:
    return f"{workspace.known_folder(_FOLDER)}/{shard:02x}"


def _files_in(shard: int) -> list[tuple[str, os.stat_result]]:
    found = []
    with contextlib.suppress(FileNotFoundError), os.scandir(_folder_of(shard)) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                found.append((entry.path, entry.stat()))
    return found


def _on_disk(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


def _sizes() -> memoryview:
    """Of each shard. They change without a lock: writers seldom meet in one, and its next sweep counts it afresh."""
    return memoryview(shared_table(_FOLDER, _SHARDS * 8, bytes)).cast("q")
