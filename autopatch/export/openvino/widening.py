"""Run a model in float32, and leave it as it was. Each narrow tensor is cast when an operator reads it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from autopatch.export.snapshot import Snapshot
from autopatch.export.weights import heap

HALVES = frozenset({torch.float16, torch.bfloat16})
NARROW = HALVES | {torch.float8_e4m3fn, torch.float8_e5m2}

_CASTS = {"half": torch.float16, "bfloat16": torch.bfloat16}
_READ_NO_VALUES = {"size", "dim", "numel", "nelement", "stride", "is_floating_point", "is_complex", "is_contiguous"}
_READ_NO_VALUES |= {"data_ptr", "untyped_storage", "__len__", "__set__", "__deepcopy__", "requires_grad_", "float"}
_VIEWS = (torch.Tensor.data, torch.Tensor.T, torch.Tensor.mT, torch.Tensor.H, torch.Tensor.mH, torch.Tensor.real)


def narrow_dtypes(model: Any) -> frozenset[Any]:
    """Those of the parameters and the persistent buffers."""
    weights = [*model.parameters()]
    for module in model.modules():
        weights += (each for name, each in module._buffers.items() if name not in module._non_persistent_buffers_set)
    return NARROW & {weight.dtype for weight in weights if weight is not None}


def is_narrow(value: Any) -> bool:
    with torch._C.DisableTorchFunction():
        return isinstance(value, torch.Tensor) and value.dtype in NARROW


def widened(values: Any) -> Any:
    return tree_map(lambda value: value.float() if is_narrow(value) else value, values)


class _Float32(TorchFunctionMode):
    def __init__(self, model: Any) -> None:
        super().__init__()
        # A cast to the model's own precision only makes the activations fit its weights. A cast to float8 quantises.
        self._own_halves = narrow_dtypes(model) & HALVES
        # A buffer may be written to and read again, so it is cast once.
        attributes = [each for module in model.modules() for each in vars(module).values() if is_narrow(each)]
        self._buffers = {id(each): None for each in (*model.buffers(), *attributes) if each.dtype in HALVES}

    def _wide(self, value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return torch.float32 if value in self._own_halves else value
        if not is_narrow(value):
            return value
        if id(value) not in self._buffers:
            return value.float()
        if self._buffers[id(value)] is None:
            self._buffers[id(value)] = value.float()
        return self._buffers[id(value)]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__" and func.__self__ is torch.Tensor.dtype:
            return torch.float32 if is_narrow(args[0]) else func(*args)
        is_metadata = name == "__get__" and not any(func.__self__ is each for each in _VIEWS)
        reinterprets = name == "view" and any(isinstance(each, torch.dtype) for each in (*args, *kwargs.values()))
        is_cast_buffer = bool(args) and id(args[0]) in self._buffers and name == "float"
        if (is_metadata or reinterprets or name in _READ_NO_VALUES) and not is_cast_buffer:
            return func(*args, **kwargs)
        if _CASTS.get(name) in self._own_halves:
            func = torch.Tensor.float
        args, kwargs = tree_map(self._wide, (args, kwargs))
        result = func(*args, **kwargs)
        # Widened at once, or a later write to it would go to a temporary cast, and be lost.
        return result.float() if is_narrow(result) and result.dtype in HALVES else result


@contextmanager
def in_float32(model: Any) -> Iterator[None]:
    """With no graph for gradients to hold them, each weight's cast is freed after its use."""
    with torch.no_grad(), heap.returning_large_blocks(), _Float32(model):
        yield


@contextmanager
def restored(model: Any) -> Iterator[None]:
    """Restores its buffers' values and its attributes, such as `training` or a cache that `forward` fills."""
    attributes = Snapshot(model)
    # Narrow buffers are only ever read through casts.
    buffers = [
        (each, each._version, each.clone())
        for each in model.buffers()
        if not is_narrow(each) and not each.is_inference()
    ]
    try:
        yield
    finally:
        attributes.restore()
        with torch.no_grad():
            for buffer, version, values in buffers:
                if buffer._version != version:
                    buffer.copy_(values)
