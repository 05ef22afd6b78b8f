"""Real tensors on the CPU, in the form that ONNX has for them."""

import zlib
from typing import Any

import onnx_ir as ir
import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_map

from autopatch.export.checks import options
from autopatch.export.fake_weights import recipes
from autopatch.export.fake_weights.recording import SYMBOLS

_OTHER_NAMES = {
    "FLOAT": "float32",
    "DOUBLE": "float64",
    "FLOAT4E2M1": "float4_e2m1fn_x2",
    "FLOAT8E8M0": "float8_e8m0fnu",
    "INT2": "",  # torch's types of these names hold one value in each byte
    "INT4": "",
    "UINT2": "",
    "UINT4": "",
}
_TORCH_NAMES = {
    each: _OTHER_NAMES.get(each.name, each.name.lower().replace("float8", "float8_")) for each in ir.DataType
}
TORCH_DTYPES = {each: getattr(torch, name) for each, name in _TORCH_NAMES.items() if hasattr(torch, name)}
ONNX_DTYPES = {dtype: onnx_type for onnx_type, dtype in TORCH_DTYPES.items()}
_UNKNOWN_SIZE = 2  # for a size that depends on data which we do not have


def is_fake(value: Any) -> bool:
    return isinstance(value, FakeTensor) or (isinstance(value, torch.Tensor) and value.is_meta)


def is_unknown(value: Any) -> bool:
    """Fake, with no values to be had from fake-weights."""
    can_be_filled = isinstance(value, FakeTensor) and options.fills_fakes and not recipes.why_unknown(value)
    return is_fake(value) and not can_be_filled


def example_value(number: Any) -> Any:
    """A symbolic number's value for the example inputs. `int()` would add a guard to the export."""
    if not isinstance(number, SYMBOLS):
        return number
    return _UNKNOWN_SIZE if number.node.hint is None else number.node.hint


def real(value: Any, name: str = "") -> Any:
    """An argument with its tensors on the CPU, and with seeded random values where those are unknown."""

    def one(leaf: Any) -> Any:
        if is_unknown(leaf):
            return made_up([example_value(size) for size in leaf.shape], leaf.dtype, name)
        if is_fake(leaf):
            return recipes.filled(leaf, name)
        if isinstance(leaf, torch.Tensor):
            return leaf.detach().cpu()
        return torch.device("cpu") if isinstance(leaf, torch.device) else example_value(leaf)

    return tree_map(one, value)


def made_up(shape: list[int], dtype: torch.dtype, name: str) -> torch.Tensor:
    """Values that keep a network's activations near 1, variances positive, and indices small."""
    generator = torch.Generator().manual_seed(zlib.crc32(f"{name}{shape}".encode()))
    if not dtype.is_floating_point and not dtype.is_complex:
        return torch.randint(2, shape, generator=generator).to(dtype)
    if len(shape) < 2:
        return torch.rand(shape, generator=generator).add_(0.5).to(dtype)
    values = torch.randn(shape, generator=generator, dtype=dtype if dtype.is_complex else None)
    return values.mul_(max(1, values.shape[1:].numel()) ** -0.5).to(dtype)


def as_onnx(value: Any) -> torch.Tensor:
    """Numbers become tensors, and complex numbers pairs of floats."""
    if not isinstance(value, torch.Tensor):
        return torch.tensor(value, dtype=torch.float32 if isinstance(value, float) else None)
    value = value.resolve_conj().resolve_neg()
    return torch.view_as_real(value) if value.is_complex() else value


def is_made_up(weight: ir.Value) -> bool:
    return is_unknown(getattr(weight.const_value, "raw", None))


def of_initializer(weight: ir.Value) -> torch.Tensor:
    tensor = weight.const_value
    raw = getattr(tensor, "raw", None)
    is_filled_in = is_fake(raw) and not is_unknown(raw)  # by fake-weights, whose `numpy` keeps it in a file
    if isinstance(raw, torch.Tensor) and not is_filled_in:
        return real(raw)
    array = tensor.numpy()
    if min(array.strides, default=0) < 0 or not array.flags.writeable:
        array = array.copy()
    # By way of integers, because torch does not know numpy's stand-ins for bfloat16 and the like.
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(TORCH_DTYPES[tensor.dtype])
