"""The arena: memory for large tensors that is mapped from a nameless file in the cache folder.

The mappings are shared, so the kernel can write their pages out and drop them, and `RLIMIT_DATA` does not count them.
All are parts of one file, because Python's own `mmap` would hold a descriptor for each.
"""

import contextlib
import ctypes
import mmap
import os
import resource
import sys
import threading
import weakref
from dataclasses import dataclass
from functools import cache
from typing import Any

from autopatch.base import forks, log, strict, workspace
from autopatch.base.scratch import nameless_file
from autopatch.export.weights import heap

CHUNK = 8 * 2**20
_MOST_RESIDENT = 32 * 2**20
_MOST_REGIONS = 30_000  # Linux allows a process 65,530 mappings
_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000
_PUNCH_HOLE = 0x03  # and keep the file's size
_IN_RAM = ("tmpfs", "ramfs")


class _File:
    def __init__(self) -> None:
        self.descriptor = nameless_file(flags=os.O_RDWR)
        self.end = 0
        self.frozen = False  # true after a fork: its mappings are private, and another process reads it too
        weakref.finalize(self, os.close, self.descriptor).atexit = False


@dataclass
class Region:
    file: _File
    offset: int
    size: int
    address: int = 0

    def write(self, at: int, data: Any) -> None:
        """This costs half of what writing through the mapping does, and leaves nothing resident."""
        view = memoryview(data).cast("B")
        while view:
            count = os.pwrite(self.file.descriptor, view, self.offset + at)
            at, view = at + count, view[count:]

    def map(self, flags: int) -> None:
        flags |= _MAP_FIXED if self.address else 0
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        address = _libc().mmap(self.address, self.size, protection, flags, self.file.descriptor, self.offset)
        if address == ctypes.c_void_p(-1).value:
            raise OSError(ctypes.get_errno(), f"cannot map {self.size:,} bytes: {os.strerror(ctypes.get_errno())}")
        self.address = address

    def free(self) -> None:
        _libc().munmap(self.address, self.size)
        with _lock:
            if not self.file.frozen:
                _libc().fallocate(self.file.descriptor, _PUNCH_HOLE, self.offset, self.size)


_lock = threading.RLock()
_current: _File | None = None
# By address. A list of the values keeps them alive, so that none is unmapped while a loop goes over it.
_buffers: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_resident_when_trimmed = 0
_copy_for_child: _File | OSError | None = None


@cache
def _libc() -> Any:
    libc = ctypes.CDLL(None, use_errno=True)
    pointer, size, number, offset = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int64
    libc.mmap.argtypes, libc.mmap.restype = (pointer, size, number, number, number, offset), pointer
    libc.munmap.argtypes, libc.madvise.argtypes = (pointer, size), (pointer, size, number)
    libc.fallocate.argtypes = (number, number, offset, offset)
    return libc


def is_available() -> bool:
    if sys.platform != "linux" or not os.path.exists("/proc/self/statm"):
        strict.problem("weights stay in RAM: keeping them in files needs Linux, with /proc")
        return False
    if len(_buffers) >= _MOST_REGIONS:
        log.warning(f"further weights stay in RAM: {_MOST_REGIONS:,} are in files, and each takes a mapping")
        return False
    return True


def allocate(size: int) -> Any:
    """A ctypes array of zeros, with its `region`. The space is reserved, so a full disk is an error here."""
    global _current
    with _lock:
        if _current is None:
            _current = _File()
            heap.return_large_blocks()
            _warn_if_in_ram(workspace.folder("scratch"))
        region = Region(_current, _current.end, size + -size % mmap.PAGESIZE)
        _current.end += region.size + -region.size % CHUNK  # gaps cost nothing, and let the kernel use large pages
        try:
            workspace.reserve(_current.descriptor, range(region.offset, region.offset + region.size))
        except OSError as cause:
            _libc().fallocate(_current.descriptor, _PUNCH_HOLE, region.offset, region.size)
            raise workspace.explain_full_disk(cause, f"a tensor of {size:,} bytes") from None
        region.map(mmap.MAP_SHARED)
        buffer: Any = (ctypes.c_ubyte * size).from_address(region.address)
        buffer.region = region
        weakref.finalize(buffer, region.free).atexit = False
        _buffers[region.address] = buffer
    trim()
    return buffer


def holds(address: int) -> bool:
    return address in _buffers or any(0 <= address - each.region.address < len(each) for each in _all_buffers())


def trim() -> None:
    """Once many pages have been touched, let go of them. Their content stays in the file. Cheap to call often."""
    global _resident_when_trimmed
    if not _buffers or _resident() - _resident_when_trimmed < _MOST_RESIDENT:
        return
    with _lock:
        for buffer in _shared_buffers():
            _libc().madvise(buffer.region.address, buffer.region.size, mmap.MADV_DONTNEED)
        _resident_when_trimmed = _resident()


def _resident() -> int:
    """The bytes of files that are mapped in."""
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[2]) * mmap.PAGESIZE


def _all_buffers() -> list[Any]:
    with _lock:
        return list(_buffers.values())


def _shared_buffers() -> list[Any]:
    return [buffer for buffer in _all_buffers() if not buffer.region.file.frozen]


def _warn_if_in_ram(folder: str) -> None:
    device = os.stat(folder).st_dev
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        for line in mounts:
            kind = line.partition(" - ")[2].partition(" ")[0]
            if kind in _IN_RAM and line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                advice = "set AUTOPATCH_CACHE_DIR to a disk"
                log.warning(f"{folder} is in RAM ({kind}), so weights there save none; {advice}")


def _private_memory_is_limited() -> bool:
    with contextlib.suppress(OSError), open("/proc/sys/vm/overcommit_memory") as setting:
        if setting.read().strip() == "2":
            return True
    return resource.getrlimit(resource.RLIMIT_DATA)[0] != resource.RLIM_INFINITY


def _before_fork() -> None:
    """Give each process its own weights: by copy-on-write, or by a copy of the file if private memory is limited."""
    global _current, _copy_for_child
    if _current is None:
        return
    buffers = _shared_buffers()
    try:
        if not buffers or not _private_memory_is_limited():
            _current.frozen, _current = True, None
            for buffer in buffers:
                buffer.region.map(mmap.MAP_PRIVATE | _MAP_NORESERVE)
            return
        _copy_for_child = copy = _File()
        for buffer in buffers:
            region, view = Region(copy, buffer.region.offset, buffer.region.size), memoryview(buffer)
            workspace.reserve(copy.descriptor, range(region.offset, region.offset + region.size))
            for at in range(0, len(view), CHUNK):
                region.write(at, view[at : at + CHUNK])
                trim()
    except OSError as cause:
        _copy_for_child = cause


def _after_fork_in_parent() -> None:
    global _copy_for_child
    _copy_for_child = None


def _after_fork_in_child() -> None:
    global _copy_for_child
    copy, _copy_for_child = _copy_for_child, None
    if isinstance(copy, OSError):  # to go on would let this process change its parent's weights
        log.error(f"a forked process cannot get weights of its own: {copy}")
        _libc()._exit(1)
    if isinstance(copy, _File) and _current:
        os.dup2(copy.descriptor, _current.descriptor, inheritable=False)
        for buffer in _shared_buffers():
            buffer.region.map(mmap.MAP_SHARED)


forks.in_parent(before=_before_fork, after=_after_fork_in_parent)
forks.hold(_lock)  # registered later, so it is held around that pair
forks.in_child(_after_fork_in_child, forks.Stage.ADOPT)
