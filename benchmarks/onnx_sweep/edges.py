"""Other values for a sample's data. Shapes, indices and options stay, so one exported graph serves them all."""

import re
from dataclasses import replace
from math import inf, nan

import torch

from benchmarks.onnx_sweep.samples import tensors_in

PLAIN = "plain"

# Of these operators' integer tensors, only the first is data.
_INDEXED = re.compile(r"index|gather|scatter|take|put|getitem|repeat_interleave|tensor_split|narrow|shift|polynomial")
# These take no integers but indices and sizes.
_ONLY_INDICES = re.compile(r"one_hot|unravel_index|bincount|linspace|logspace")
# The place of a tensor that has to stay sorted.
_SORTED = {"searchsorted": 0, "bucketize": 1}
_CASTS = {"byte": torch.uint8, "char": torch.int8, "short": torch.int16, "int": torch.int32, "long": torch.int64}


def _sprinkled(share, *values):
    def change(tensor):
        flat = tensor.flatten().clone()
        places = torch.randperm(len(flat))[: max(1, round(share * len(flat)))]
        flat[places] = torch.tensor(values, dtype=flat.dtype)[torch.randint(len(values), places.shape)]
        return flat.view_as(tensor)

    return change


_FLOATS = {
    "zeros": torch.zeros_like,
    "signed zeros": _sprinkled(0.5, 0.0, -0.0),
    "halves": lambda tensor: torch.randint_like(tensor, -5, 6) / 2,  # ties, and the ends of domains
    "small": lambda tensor: tensor * 1e-6,
    "large": lambda tensor: tensor * 30,  # exp overflows
    "huge": lambda tensor: tensor * 1e20,  # squares overflow
    "NaN": _sprinkled(0.15, nan),
    "infinities": _sprinkled(0.3, inf, -inf),
}
_INTEGERS = {
    "zeros": _sprinkled(0.5, 0),
    "above 2^24": _sprinkled(0.3, 2**24 + 1, 2**24 + 2, -(2**24) - 3),
    "above 2^53": _sprinkled(0.3, 2**53 + 1, 2**53 + 2, -(2**53) - 3),
}
_CHANGES = {
    torch.float32: _FLOATS,
    torch.float64: {"halves": _FLOATS["halves"]},
    torch.float16: {"halves": _FLOATS["halves"]},
    # PyTorch's own kernels disagree about which part of a complex result is NaN or infinite.
    torch.complex64: {name: _FLOATS[name] for name in ("zeros", "halves", "small", "large")},
    torch.int64: _INTEGERS,
    torch.bool: {"zeros": torch.zeros_like, "ones": torch.ones_like},
}


def variants(sample):
    """Each trigger's name, with inputs and PyTorch's outputs, wherever PyTorch accepts them and defines the result."""
    torch.manual_seed(0)
    tensors, data = sample.tensors, _data(sample)
    candidates = {PLAIN: tensors}
    for trigger, change in _CHANGES[sample.dtype].items() if data else ():
        candidates[trigger] = [_changed(each, change) if place in data else each for place, each in enumerate(tensors)]
    for trigger, inputs in candidates.items():
        try:
            outputs = sample.eager(inputs)
        except Exception:
            continue
        if trigger == "huge" and not all(each.isfinite().all() for each in outputs):
            continue  # once PyTorch overflows too, the order of a sum decides between infinity and NaN
        if trigger.startswith("above") and _wraps(sample, inputs, data):
            continue
        if not _cast_overflows(sample, inputs):
            yield trigger, inputs, outputs


def _data(sample):
    name = sample.operator.name
    places = {place for place, each in enumerate(sample.tensors) if each.dtype == sample.dtype and each.numel()}
    if sample.dtype in (torch.int64, torch.bool):
        if _ONLY_INDICES.search(name):
            return set()
        if _INDEXED.search(name):
            places &= set(range(len(tensors_in(sample.args[0]))))
    return places - {_SORTED.get(name)}


def _changed(tensor, change):
    return torch.view_as_complex(change(torch.view_as_real(tensor))) if tensor.is_complex() else change(tensor)


def _cast_overflows(sample, inputs):
    """C++ leaves open what a float becomes in an integer type that cannot hold it."""
    asked = (_CASTS.get(sample.operator.name), *sample.args, *sample.kwargs.values())
    ranges = [torch.iinfo(each) for each in asked if isinstance(each, torch.dtype) and each in _CASTS.values()]
    floats = [each.real.double() for each in inputs if each.is_floating_point() or each.is_complex()]
    return any(not ((each >= limits.min) & (each <= limits.max)).all() for limits in ranges for each in floats)


def _wraps(sample, inputs, data):
    """Nor does it define an integer result beyond 64 bits, which the same call on floats reveals."""
    in_floats = replace(sample, kwargs={name: value for name, value in sample.kwargs.items() if name != "dtype"})
    try:
        outputs = in_floats.eager([each.double() if place in data else each for place, each in enumerate(inputs)])
    except Exception:
        return False
    is_integer = not any(each.is_floating_point() for each in sample.eager(inputs))
    return is_integer and any((each.double().abs() >= 2.0**63).any() for each in outputs)
