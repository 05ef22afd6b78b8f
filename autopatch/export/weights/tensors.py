"""Move tensors into the arena and out of it, with no more than a chunk of them in RAM on the way."""

import ctypes
from typing import Any

import torch

from autopatch.export.weights import arena
from autopatch.export.weights.arena import CHUNK

SMALLEST = 256 * 2**10  # bytes; a smaller tensor stays in RAM


def is_worth_a_file(size: int) -> bool:
    return size >= SMALLEST and arena.is_available()


def bytes_of(storage: Any) -> memoryview:
    """Valid while the storage lives."""
    return memoryview((ctypes.c_ubyte * storage.nbytes()).from_address(storage.data_ptr())).cast("B")


def _storage(buffer: Any) -> Any:
    return torch.frombuffer(buffer, dtype=torch.uint8).untyped_storage()


def read(file: Any, offset: int, size: int) -> Any:
    """A storage with a copy of a part of a file. So nothing that later happens to that file matters."""
    buffer, chunk = arena.allocate(size), memoryview(bytearray(min(size, CHUNK // 8)))
    file.seek(offset)
    at = 0
    while at < size:
        if not (count := file.readinto(chunk[: size - at])):
            raise _ends_early(file, size - at)
        buffer.region.write(at, chunk[:count])
        at += count
    return _storage(buffer)


def read_into_ram(file: Any, offset: int, size: int) -> Any:
    storage = torch.UntypedStorage(size, device="cpu")
    rest = bytes_of(storage)
    file.seek(offset)
    while rest:
        if not (count := file.readinto(rest)):
            raise _ends_early(file, len(rest))
        rest = rest[count:]
    return storage


def _ends_early(file: Any, missing: int) -> EOFError:
    return EOFError(f"{getattr(file, 'name', 'the checkpoint')} ends {missing:,} bytes early")


def copied(storage: Any) -> Any:
    buffer, source = arena.allocate(storage.nbytes()), bytes_of(storage)
    zeros = bytes(min(len(source), CHUNK // 8))
    for at in range(0, len(source), len(zeros)):
        chunk = source[at : at + len(zeros)]
        if not zeros.startswith(chunk):  # a new tensor is mostly untouched pages
            buffer.region.write(at, chunk)
    return _storage(buffer)


def cast(tensor: Any, dtype: Any) -> Any:
    """`tensor.to(dtype)` for a contiguous tensor."""
    buffer, at = arena.allocate(tensor.numel() * dtype.itemsize), 0
    for part in tensor.view(-1).split(CHUNK // 8):
        storage = part.to(dtype, copy=True).untyped_storage()
        buffer.region.write(at, bytes_of(storage))
        at += storage.nbytes()
        arena.trim()
    return shaped(_storage(buffer), dtype, tensor.shape)


def shaped(storage: Any, dtype: Any, shape: Any) -> Any:
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, shape)


def is_plain(tensor: Any) -> bool:
    """A dense tensor in the CPU's memory, of no subclass but `Parameter`."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or not tensor.is_cpu or tensor.layout != torch.strided:
        return False
    is_wrapped = torch._is_functional_tensor(tensor) or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return not (is_wrapped or tensor.is_quantized or tensor.is_nested)


def write_array(array: Any, file: Any) -> None:
    """Write a numpy array that lies in the arena chunk by chunk, and let go of the pages that were read."""
    if array.flags.c_contiguous:
        flat = array.reshape(-1).view("uint8")
        for at in range(0, len(flat), CHUNK):
            file.write(flat[at : at + CHUNK].data)
            arena.trim()
    elif array.ndim > 1 and array[0].nbytes > CHUNK:
        for row in array:
            write_array(row, file)
    else:  # the optimizer turns a transposed weight into such a view
        rows = CHUNK // array[:1].nbytes
        for at in range(0, len(array), rows):
            file.write(array[at : at + rows].copy(order="C").view("uint8").data)
        arena.trim()


def in_a_file(tensor: Any) -> Any:
    """A tensor with the same values, which takes no RAM if it is large."""
    storage = tensor.untyped_storage()
    if not is_worth_a_file(storage.nbytes()):
        return tensor
    return tensor.new_empty(0).set_(copied(storage), tensor.storage_offset(), tensor.shape, tensor.stride())
