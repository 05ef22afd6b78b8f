"""Decide whether two results differ by more than rounding explains."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import torch

# Relative to the value, and relative to the tensor's typical magnitude.
TOLERANCES = {
    torch.float64: (1e-6, 1e-7),  # ONNX keeps attributes such as an epsilon in float32
    torch.float32: (1e-4, 1e-5),
    torch.float16: (1e-2, 4e-3),
    torch.bfloat16: (5e-2, 3e-2),
}
_FLOAT8_TOLERANCES = (0.13, 0.0)
_SAMPLE = 4096  # values, from which a tensor's typical magnitude is taken
_SHOWN = 3  # of the values that differ

Noise = Callable[[], Sequence[Any]]


def whole_model_slack(precision: torch.dtype) -> float:
    """The factor on the tolerances for several operators in a row, over which rounding adds up."""
    return 10 if precision.itemsize > 2 else 2


def few_roundings(tensor: torch.Tensor) -> float:
    """As a share of a value."""
    return float(torch.finfo(tensor.dtype).eps) * (16 if tensor.element_size() > 2 else 1)


def perturbed(value: Any) -> Any:
    """A float tensor moved by a few roundings. What that does to an output shows how exact the output can be."""
    if not isinstance(value, torch.Tensor) or value.dtype not in TOLERANCES:
        return value
    moved = torch.randn(value.shape).mul_(few_roundings(value)).add_(1) * value
    moved = moved.to(value.dtype)
    return torch.where(moved.isfinite(), moved, value)


def _typical_magnitude(tensor: torch.Tensor) -> float:
    """The median magnitude, leaving out the extremes that masks hold, and zeros or what rounding left of them."""
    flat, limits = tensor.reshape(-1), torch.finfo(tensor.dtype)
    sample = flat[:: flat.numel() // _SAMPLE | 1].double().abs()
    sample = sample[(sample > 0) & (sample < limits.max / 4)]
    if not sample.numel():
        return 0.0
    return float(sample[sample >= limits.eps * sample.max().clamp(max=4)].median())


def compare(
    expected: Sequence[torch.Tensor],
    actual: Sequence[torch.Tensor],
    *,
    inputs: Iterable[Any] = (),
    noise: Noise | None = None,
    precision: torch.dtype = torch.float64,
    slack: float = 1,
    sides: tuple[str, str] = ("PyTorch", "ONNX Runtime"),
) -> str | None:
    """Describe the first output that differs, or return None.

    noise: gives, for each output, its change under `perturbed` inputs, or None. Asked only if they seem to differ.
    precision: the coarsest float type on the way to the outputs.
    slack: a factor on the tolerances.
    """
    if len(expected) != len(actual):
        return f"{sides[0]} gives {len(expected)} outputs, {sides[1]} {len(actual)}"
    changes = cache(noise) if noise else lambda: [None] * len(expected)
    # Approximations such as a runtime's sigmoid are exact to a fraction of 1, however small their result.
    least_scale = cache(lambda: min(1.0, max(map(_typical_magnitude, filter(_is_float, inputs)), default=0.0)))
    for number, (right, got) in enumerate(zip(expected, actual, strict=True)):
        which = f"output {number}: " if len(expected) > 1 else ""
        if right.shape != got.shape:
            return f"{which}the shape is {list(right.shape)} in {sides[0]}, {list(got.shape)} in {sides[1]}"
        if right.dtype != got.dtype:
            return f"{which}the dtype is {right.dtype} in {sides[0]}, {got.dtype} in {sides[1]}"
        if right.element_size() > 1 and torch.equal(right, got):
            continue
        if right.is_floating_point():
            coarsest = max(right.dtype, precision, key=lambda dtype: torch.finfo(dtype).eps)
            relative, absolute = (slack * each for each in TOLERANCES.get(coarsest, _FLOAT8_TOLERANCES))
            scale = max(_typical_magnitude(right), least_scale())
            right, got = (each.double() if each.dtype == torch.float64 else each.float() for each in (right, got))
            allowed = right.abs().mul_(relative).add_(absolute * scale)
            if right.numel() and (right - got).abs_().sub_(allowed).max() <= 0:  # NaN and infinities fail this
                continue
            wrong = _beyond(right, got, allowed)
            if wrong.any() and (change := changes()[number]) is not None:
                change = change.nan_to_num(0, 0, 0)
                wrong = _beyond(right, got, allowed + 3 * (change + _typical_magnitude(change)))
        else:
            wrong = right != got
            # Near a tie, rounding decides an argmax or a comparison.
            if wrong.any() and (change := changes()[number]) is not None and wrong.sum() <= change.count_nonzero():
                continue
        if wrong.any():
            return which + _describe(right, got, wrong, sides)
    return None


def largest_changes(outputs: Sequence[torch.Tensor], run_perturbed: Noise, runs: int = 3) -> list[Any]:
    """The largest change of each output value over a few perturbed runs. None for an output whose shape changes."""
    largest: list[Any] = [torch.zeros(each.shape, dtype=torch.float64) for each in outputs]
    for _ in range(runs):
        for number, (first, second) in enumerate(zip(outputs, run_perturbed(), strict=True)):
            if largest[number] is None or first.shape != second.shape:
                largest[number] = None
            else:
                largest[number] = largest[number].fmax((first.double() - second.double()).abs())
    return largest


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _beyond(right: torch.Tensor, got: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
    close = ((right - got).abs() <= allowed) & right.isfinite()
    return ~(close | (right == got) | (right.isnan() & got.isnan()))


def _describe(right: torch.Tensor, got: torch.Tensor, wrong: torch.Tensor, sides: tuple[str, str]) -> str:
    places, rights, gots = wrong.nonzero(), right[wrong], got[wrong]
    if right.dtype == torch.int64:
        errors = (torch.maximum(rights, gots) - torch.minimum(rights, gots)).double().abs()  # exact above 2**53
    else:
        errors = (rights.double() - gots.double()).abs().nan_to_num(nan=torch.inf, posinf=torch.inf)
    lines = [f"{len(places):,} of {wrong.numel():,} values differ, by up to {float(errors.max()):.3g}"]
    for worst in errors.argsort(descending=True, stable=True)[:_SHOWN]:
        values = [format(each[worst].item(), ".8g" if right.is_floating_point() else "") for each in (rights, gots)]
        lines.append(f"at {places[worst].tolist()}: {values[0]} in {sides[0]}, {values[1]} in {sides[1]}")
    return "\n".join(lines)
