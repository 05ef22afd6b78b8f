"""Swap the memory of a module's tensors for memory in the arena. The tensors stay the same objects."""

import threading
import weakref
from collections import deque
from typing import Any

import torch

from autopatch.compat.torch_export import can_replace_memory, replace_memory
from autopatch.export.weights import arena, tensors

_OWN_USES = 2  # of a storage that is not shared: the tensor, and the storage's own Python object


class _Retries(threading.local):
    """The tensors to try again. One list for each thread, as another's tensors may be written to at any time."""

    def __init__(self) -> None:
        self.tensors: deque[weakref.ref[Any]] = deque(maxlen=8)


_retries = _Retries()


def move(tensor: Any) -> None:
    """In `Parameter(w)`, the variable `w` holds the memory for a little longer. So such a tensor gets another try."""
    if torch.compiler.is_compiling() or not tensors.is_plain(tensor) or tensor.nbytes < tensors.SMALLEST:
        return
    earlier = [reference() for reference in _retries.tensors]
    _retries.tensors.clear()
    _retries.tensors.extend(weakref.ref(one) for one in (*earlier, tensor) if one is not None and not _try_move(one))


def _try_move(tensor: Any) -> bool:
    """False if it needs another try, because others may hold the memory's address now."""
    if not tensor.is_cpu or not _is_torchs_own(tensor.untyped_storage()) or tensor.is_pinned():
        return True
    if _is_in_use(tensor):
        return False
    if tensors.is_worth_a_file(tensor.untyped_storage().nbytes()):
        version = _version(tensor)
        copy = tensors.copied(tensor.untyped_storage())  # other threads run meanwhile
        if _version(tensor) != version or not _is_torchs_own(tensor.untyped_storage()) or _is_in_use(tensor):
            return False
        replace_memory(tensor, copy)
    return True


def _is_torchs_own(storage: Any) -> bool:
    """A storage that cannot be resized is numpy's, a file's or the arena's."""
    return bool(storage.resizable() and not storage.is_shared())


def _is_in_use(tensor: Any) -> bool:
    """A view holds the storage. DLPack, and an operator that runs in another thread, hold the tensor."""
    is_held = tensor._use_count() > 1 or torch._C._storage_Use_Count(tensor.untyped_storage()._cdata) > _OWN_USES
    return is_held or not can_replace_memory(tensor)


def _version(tensor: Any) -> int | None:
    return None if tensor.is_inference() else int(tensor._version)


def on_registration(module: Any, name: str, tensor: Any) -> None:
    if not torch.compiler.is_compiling():  # so that torch.compile, which reads this function, sees it do nothing
        move(tensor)


def move_own_tensors(module: Any) -> None:
    for tensor in (*module._parameters.values(), *module._buffers.values()):
        move(tensor)
    arena.trim()
