"""A checkpoint in memory, as the records of its zip file.

torch's own code pickles the object and hands over each storage, so the file is the one that it would have written.
"""

import contextlib
import ctypes
import mmap
import sys
import threading
from typing import Any, NamedTuple

import torch

from autopatch.base import forks
from autopatch.base.originals import open
from autopatch.features.async_save import pending

SMALL = 4 * 2**20  # up to here, writing is as quick as handing over
_BLOCK = 256 * 2**20  # address space; a page counts once it is written to
_WIPE_ON_FORK = 18  # Linux's; without it a DataLoader's workers would each keep the old pages alive


class _Buffers:
    """Kept from one snapshot to the next, because fresh pages cost more than the copy."""

    def __init__(self) -> None:
        self.in_use = threading.Lock()  # while a snapshot is taken
        self._blocks: dict[mmap.mmap, int] = {}  # with the bytes taken

    def restart(self) -> None:
        self._blocks = dict.fromkeys(self._blocks, 0)

    def take(self, size: int) -> memoryview:
        block = next((each for each, taken in self._blocks.items() if len(each) - taken >= size), None)
        if block is None:
            self._blocks = {each: taken for each, taken in self._blocks.items() if taken}  # the others fit no more
            block = mmap.mmap(-1, max(size, _BLOCK), mmap.MAP_PRIVATE)
            for advice in (mmap.MADV_HUGEPAGE, _WIPE_ON_FORK) if sys.platform == "linux" else ():
                with contextlib.suppress(OSError):
                    block.madvise(advice)
        start = self._blocks.get(block, 0)
        self._blocks[block] = start + size
        return memoryview(block)[start : start + size]


_buffers = _Buffers()
forks.in_child(_buffers.__init__)  # type: ignore[misc]


class Unrecognised(Exception):
    """torch has asked for something that a snapshot cannot be sure to keep."""


class _Record(NamedTuple):
    name: str
    data: Any  # a string, bytes or a storage; None where `skip_data` leaves a hole
    size: int


class Snapshot:
    """Stands where torch expects its zip writer. Use it as a context, until the write has been started."""

    def __init__(self) -> None:
        self.is_large = False  # then it is a copy; a small one still refers to the program's tensors
        self._records: list[_Record] = []
        self._size = 0
        # Read now: they may hold for this thread and this call alone.
        getters = (getattr(torch.serialization, name, None) for name in ("get_crc32_options", "_get_storage_alignment"))
        self._options = [get() for get in getters if get]

    def __enter__(self) -> "Snapshot":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.is_large:
            _buffers.in_use.release()

    def write(self, data: Any) -> None:
        """torch asks whether this method exists. It calls it only if it has not taken this for its zip writer."""
        raise Unrecognised("writes to it as to a file")

    def flush(self) -> None:
        self.write(b"")

    def write_record(self, name: str, data: Any, size: int, *others: Any, **options: Any) -> None:
        is_storage = isinstance(data, torch.UntypedStorage) and data.device.type == "cpu" and size <= data.nbytes()
        if others or options or not (is_storage or type(data) in (str, bytes)):
            raise Unrecognised(f"hands its zip writer a record of type {type(data).__name__}")
        self._size += size
        if not self.is_large and self._size > SMALL:
            _buffers.in_use.acquire()
            self.is_large = True
            pending.wait_quietly()  # the buffers are the previous snapshot until it is written
            _buffers.restart()
            self._records = list(map(_copied, self._records))
        record = _Record(name, data, size)
        self._records.append(_copied(record) if self.is_large else record)

    def write_record_metadata(self, name: str, size: int, *others: Any, **options: Any) -> None:
        if others or options:
            raise Unrecognised("hands its zip writer unknown arguments")
        self._records.append(_Record(name, None, size))

    def write_to(self, target: Any) -> None:
        """`target` is a path or a stream."""
        if isinstance(target, str) and not target.isascii():  # as torch does, whose writer takes no other names
            with open(target, "wb") as file:
                return self.write_to(file)
        writer = torch._C.PyTorchFileWriter(target, *self._options)
        try:
            for name, data, size in self._records:
                if data is None:
                    writer.write_record_metadata(name, size)
                else:
                    writer.write_record(name, data, size)
        except BaseException:
            with contextlib.suppress(RuntimeError):  # its destructor would try, and abort the process
                writer.write_end_of_file()
            raise
        writer.write_end_of_file()


def _copied(record: _Record) -> _Record:
    if not isinstance(record.data, torch.UntypedStorage) or not record.size:
        return record
    copy = torch.frombuffer(_buffers.take(record.size), dtype=torch.uint8).untyped_storage()
    ctypes.memmove(copy.data_ptr(), record.data.data_ptr(), record.size)
    return record._replace(data=copy)
