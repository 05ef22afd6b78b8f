"""Move a module's tensors into files, where nobody can tell."""

import weakref
from collections import deque
from typing import Any

import torch

from autopatch.features.weights import arena, tensors

_SOLE_USER = 2  # the tensor, and the storage's own Python object
_in_use: deque[weakref.ref[Any]] = deque(maxlen=8)


def move(tensor: Any) -> None:
    """In `Parameter(w)`, the variable `w` holds the memory for a little longer. So such a tensor gets another try."""
    if torch.compiler.is_compiling() or not tensors.is_plain(tensor) or tensor.nbytes < tensors.SMALLEST:
        return
    earlier = [reference() for reference in list(_in_use)]
    _in_use.clear()
    _in_use.extend(weakref.ref(each) for each in (*earlier, tensor) if each is not None and not _moved(each))


def _moved(tensor: Any) -> bool:
    """False if others may hold the memory's address. A storage that cannot be resized is numpy's, a file's or ours."""
    storage = tensor.untyped_storage()
    if not tensor.is_cpu or not storage.resizable() or storage.is_shared() or tensor.is_pinned():
        return True
    if torch._C._storage_Use_Count(storage._cdata) > _SOLE_USER:
        return False
    if tensors.is_worth_a_file(storage.nbytes()):
        storage._swap_data_ptr_(tensors.copied(storage))
    return True


def move_own(module: Any) -> None:
    for tensor in (*module._parameters.values(), *module._buffers.values()):
        move(tensor)
    arena.trim()
