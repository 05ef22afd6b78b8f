"""The kernels behind cuda-libs: the device's in float16, against the plain ones on the CPU in float32."""

from typing import Any

from autopatch.cli.device.expectations import HALF, check, compare, sample
from autopatch.devices import accelerator_of
from autopatch.devices.cpu import CPU
from autopatch.devices.kernels.scoring import Scoring

_SCALE = 0.125
_MASKS = {
    "no mask": Scoring(_SCALE),
    "a causal mask": Scoring(_SCALE, right=0),
    "a causal mask from the top left": Scoring(_SCALE, right=0, top_left=True),
    "a window": Scoring(_SCALE, left=5, right=2),
}


def _compare_kernel(what: str, kernel: str, inputs: list[Any], *options: Any, tables: tuple[Any, ...] = ()) -> None:
    """`inputs` get gradients, and `tables` do not."""
    on_cpu = [each.half().float().requires_grad_() for each in inputs]
    on_device = [each.half().cuda().requires_grad_() for each in inputs]
    expected = getattr(CPU, kernel)(*on_cpu, *tables, *options)
    found = getattr(accelerator_of(on_device[0]), kernel)(*on_device, *(x.half().cuda() for x in tables), *options)
    compare(what, found, expected, HALF)
    weights = sample(*expected.shape).flip(0)  # unflipped, they would equal an input of that shape
    found.backward(weights.half().cuda())
    expected.backward(weights)
    for number, (one, other) in enumerate(zip(on_device, on_cpu, strict=True), 1):
        compare(f"the gradient of input {number} of {what}", one.grad, other.grad, HALF)


@check
def attention() -> None:
    """attention with grouped heads, causal masks and a window matches the CPU, forward and backward"""
    inputs = [sample(2, 24, 4, 64), *sample(2, 2, 40, 2, 64)]
    for name, scoring in _MASKS.items():
        _compare_kernel(f"attention with {name}", "attention", inputs, scoring)


@check
def packed_attention() -> None:
    """attention over sequences of three lengths matches the CPU, forward and backward"""
    inputs, lengths = [sample(48, 4, 64), *sample(2, 64, 2, 64)], [(16, 16), (3, 12), (29, 36)]
    for name, scoring in _MASKS.items():
        _compare_kernel(f"attention with {name}", "packed_attention", inputs, lengths, scoring)


@check
def rms_norm() -> None:
    """RMSNorm matches the CPU, forward and backward"""
    _compare_kernel("RMSNorm", "rms_norm", [sample(2, 8, 128), sample(128)], 1e-5)


@check
def rotary_embedding() -> None:
    """a rotary embedding matches the CPU, forward and backward"""
    angles = sample(16, 32)
    _compare_kernel("the rotation", "rotary", [sample(2, 16, 4, 64)], False, tables=(angles.cos(), angles.sin()))


@check
def swiglu() -> None:
    """SwiGLU matches the CPU, forward and backward"""
    _compare_kernel("SwiGLU", "swiglu", [sample(2, 8, 128)])
