import io
import os
import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import wrapt
from torch._subclasses.fake_tensor import in_kernel_invocation_manager

from autopatch.base import log
from autopatch.compat.torch_export import FILLS_FAKE_WEIGHTS, record_sizes
from autopatch.engine.patch import Function, patch
from autopatch.export.fake_weights import recipes, recording
from autopatch.export.fake_weights.checkpoints import Checkpoint
from autopatch.export.fake_weights.recipes import is_dense_fake
from autopatch.export.weights import tensors
from autopatch.features._shared.fake_mode import in_fake_mode
from autopatch.features.fake_weights.opening import open_checkpoint


@dataclass
class _Load:
    """One call of `torch.load` that is under way."""

    checkpoint: Checkpoint
    records: dict[int, str] = field(default_factory=dict)  # by the offset that torch notes on the storage
    storages: dict[str, Any] = field(default_factory=dict)
    size_of: Callable[[str], int] = field(init=False)  # a record

    def storage_for(self, storage: Any) -> Any:
        """torch makes a storage for each tensor. Tensors that shared one when they were saved share one again."""
        if (record := self.records.get(getattr(storage, "_checkpoint_offset", -1))) is None:
            return storage
        if record not in self.storages:
            if (size := self.size_of(record)) < storage.nbytes():  # torch 2.10 multiplies by the element size twice
                storage = _shortened(storage, size)
            recipes.assign(storage, recipes.FromFile(storage.nbytes(), record, files=frozenset([self.checkpoint])))
        return self.storages.setdefault(record, storage)


def _shortened(storage: Any, size: int) -> Any:
    shorter = torch.UntypedStorage(size, device="meta")
    vars(shorter).update(vars(storage))  # torch's notes, such as the device
    return shorter


class _State(threading.local):
    load: _Load | None = None
    dispatching = False


_state = _State()


class _OffsetNotingReader(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, reader: Any, records: dict[int, str]) -> None:
        super().__init__(reader)
        self._self_records = records

    def get_record_offset(self, name: str) -> int:
        return self._self_note(self.__wrapped__.get_record_offset(name), name)

    def get_record_offset_no_read(self, after: int, name: str, *others: Any) -> int:
        return self._self_note(self.__wrapped__.get_record_offset_no_read(after, name, *others), name)

    def _self_note(self, offset: int, name: str) -> int:
        self._self_records[offset] = name
        return offset


def _source(f: Any) -> Any:
    """The path or the bytes from which `f` can be read again later, if there are any."""
    if isinstance(f, str | os.PathLike):
        return f
    if isinstance(f, io.BytesIO):
        return memoryview(f.getvalue())[f.tell() :]
    return f.name if isinstance(f, io.BufferedReader) and isinstance(f.name, str) and not f.tell() else None


@patch("torch.serialization:load", aliases=["torch:load"], unless=FILLS_FAKE_WEIGHTS.unmet)
def load_headers_only(load: Function, /, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Under `FakeTensorMode`, make `torch.load` remember the file, and read no more of it than its index.

    Why: the export needs the file again, and a remote checkpoint would be downloaded whole.
    """
    if not in_fake_mode() or (source := _source(f)) is None:
        return load(f, *args, **kwargs)
    if isinstance(source, str | os.PathLike) and os.fspath(source).endswith(".safetensors"):
        from safetensors.torch import load_file

        return load_file(source)
    checkpoint = open_checkpoint(source)
    if not torch.serialization._is_zipfile(checkpoint.file):
        name = checkpoint.name or "a checkpoint"
        log.warning(f"fake-weights cannot follow {name} in the legacy format; save it again")
        return load(f, *args, **kwargs)
    outer, _state.load = _state.load, _Load(checkpoint)
    try:
        return load(checkpoint.file, *args, **kwargs | {"mmap": False})
    finally:
        _state.load = outer


@patch("torch.serialization:_open_zipfile_reader.__init__", unless=FILLS_FAKE_WEIGHTS.unmet)
def note_records(init: Function, /, self: Any, name_or_buffer: Any) -> None:
    """Remember which record of a checkpoint each fake storage stands for.

    Why: torch only works out an offset, which is wrong once another tool has packed the file again.
    """
    init(self, name_or_buffer)
    if _state.load and name_or_buffer is _state.load.checkpoint.file:
        reader = self.file_like
        _state.load.size_of = record_sizes(reader, name_or_buffer)
        if not reader.has_record("byteorder") or reader.get_record("byteorder").decode() == sys.byteorder:
            self.file_like = _OffsetNotingReader(reader, _state.load.records)


@patch("torch._subclasses.fake_tensor:FakeTensorMode.dispatch", unless=FILLS_FAKE_WEIGHTS.unmet)
def follow_operators(
    dispatch: Function, /, self: Any, func: Any, types: Any, args: Any = (), kwargs: Any = None
) -> Any:
    """Record how each fake tensor is made from files and constants, and answer `item` where that is known.

    Why: weights are copied, cast, tied and split after they are loaded, and buffers are computed.
    """
    kwargs = kwargs or {}
    if _state.load and func is torch.ops.aten.set_.source_Storage_storage_offset:
        args = (args[0], _state.load.storage_for(args[1]), *args[2:])
    if _state.dispatching or torch.compiler.is_compiling():
        return dispatch(self, func, types, args, kwargs)
    # `torch.tensor(0, device="meta")`, a batch norm's counter for one, gets past the mode, which then refuses it.
    args = tuple(
        self.from_tensor(arg, static_shapes=True) if type(arg) is torch.Tensor and arg.is_meta else arg for arg in args
    )
    if recording.is_composite(func, args):
        with self:
            return recording.run_decomposed(func, args, kwargs)
    if not recording.is_recorded(func):
        return dispatch(self, func, types, args, kwargs)
    _state.dispatching = True
    try:
        return recording.record(func, args, kwargs, lambda: dispatch(self, func, types, args, kwargs))
    finally:
        _state.dispatching = False


@patch("torch._subclasses.fake_tensor:FakeTensorMode.from_tensor", unless=FILLS_FAKE_WEIGHTS.unmet)
def follow_conversions(from_tensor: Function, /, self: Any, tensor: Any, **kwargs: Any) -> Any:
    """Remember the real tensor that a fake one was made from.

    Why: it is that weight's source.
    """
    fake = from_tensor(self, tensor, **kwargs)
    is_followed = self.shape_env is None and tensors.is_plain(tensor) and is_dense_fake(fake)
    if is_followed and not recipes.has_recipe(fake.untyped_storage()):  # the mode gives the same fake each time
        recipes.assign(fake.untyped_storage(), recording.view_of_real(tensor, copy=False).recipe)
    return fake


@patch("torch._subclasses.fake_tensor:FakeTensor.__deepcopy__", unless=FILLS_FAKE_WEIGHTS.unmet)
def copy_fakes(deepcopy: Function, /, self: Any, memo: dict[Any, Any]) -> Any:
    """Let `copy.deepcopy` of a fake model give one that is in the same mode, and whose tensors overlap as before.

    Why: torch copies the mode too, which then refuses the copy, and clones each view on its own.
    """
    if torch.compiler.is_compiling() or not is_dense_fake(self) or not recipes.has_recipe(self.untyped_storage()):
        return deepcopy(self, memo)
    memo.setdefault(id(self.fake_mode), self.fake_mode)
    copy, storage = deepcopy(self, memo), self.untyped_storage()
    if (key := (copy_fakes, storage._cdata)) not in memo:
        memo[key] = torch.UntypedStorage(storage.nbytes(), device="meta")
        recipes.assign(memo[key], recipes.View.of(self).recipe)
    with torch.no_grad(), in_kernel_invocation_manager(self.fake_mode):
        return copy.set_(memo[key], self.storage_offset(), self.shape, self.stride())


@patch("torch.utils:swap_tensors", unless=FILLS_FAKE_WEIGHTS.unmet)
def swap_fakes(swap: Function, /, t1: Any, t2: Any) -> None:
    """Let `module.half()` and `module.to(...)` work on fake parameters.

    Why: they swap each one with its cast, which torch refuses because the mode holds a weak reference to it.
    """
    if not (is_dense_fake(t1) and is_dense_fake(t2) and any(map(weakref.getweakrefcount, (t1, t2)))):
        swap(t1, t2)
        return
    t1.data, t2.data = t2.detach(), t1.detach()
    t1.fake_device, t2.fake_device = t2.fake_device, t1.fake_device
    t1.constant = t2.constant = None


@patch("torch.serialization:load", aliases=["torch:load"], unless=FILLS_FAKE_WEIGHTS.met)
def report_unfollowed_load(load: Function, /, *args: Any, **kwargs: Any) -> Any:
    """On a torch that is too old, say that a load under `FakeTensorMode` is not followed.

    Why: the export would lack its weights.
    """
    if in_fake_mode():
        FILLS_FAKE_WEIGHTS.check()
    return load(*args, **kwargs)
