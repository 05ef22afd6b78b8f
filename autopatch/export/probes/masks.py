"""Recognise the masks among a model's inputs, and make them at other sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

BLOCKING = -1000  # an additive mask hides a position with a number at least this low


@dataclass(frozen=True)
class Mask:
    keep: float
    drop: float
    dim: int  # along which rows are padded
    is_causal: bool = False

    def made(self, shape: Sequence[int], dtype: torch.dtype, side: str) -> torch.Tensor:
        """side: "left" or "right" for padding there. The first of several rows has none, and no row is empty."""
        if self.is_causal:
            kept = _causal(shape)
        else:
            length, rows = shape[self.dim], shape[0] if self.dim else 1
            padding = (torch.arange(rows) + (rows == 1)) * (length + 1) // (2 * rows + 1)
            counts = length - padding.clamp(max=length - 1) * bool(side)
            positions = torch.arange(length).flip(0) if side == "left" else torch.arange(length)
            kept = positions.view(-1, *[1] * (len(shape) - self.dim - 1)) < counts.view(-1, *[1] * (len(shape) - 1))
        choices = torch.tensor([self.drop, self.keep], dtype=torch.float64).to(dtype)
        return choices[kept.expand(*shape).long()]


def recognised(example: Sequence[torch.Tensor], names: Sequence[str], ids: Sequence[int]) -> dict[int, Mask]:
    """By the inputs' numbers. ids: the inputs that index an embedding, which a careless example fills with ones too."""
    found = {}
    for number, (tensor, name) in enumerate(zip(example, map(str.lower, names), strict=True)):
        if tensor.numel() == 0 or not tensor.ndim or tensor.is_complex() or number in ids:
            continue
        accompanies = tensor.ndim == 2 and any(each.shape[:2] == tensor.shape for each in example[:number])
        is_likely = "mask" in name or (tensor.dtype == torch.bool and tensor.numel() > 1)
        if (is_likely or (accompanies and bool(tensor.any()))) and (mask := _as_mask(tensor, name)):
            found[number] = mask
    return found


def _as_mask(tensor: torch.Tensor, name: str) -> Mask | None:
    values = tensor.double()
    low, high = float(values.min()), float(values.max())
    if not ((values == low) | (values == high)).all():
        return None
    dim = max((each for each in range(1, tensor.ndim) if tensor.shape[each] > 1), default=tensor.ndim - 1)
    if high == 0 and low <= BLOCKING:
        keep, drop = high, low
    elif {low, high} <= {0, 1} and (high or not tensor.is_floating_point()):  # float zeros could be anything
        keep = _kept_value(values, dim, tensor.dtype, name)
        drop = 1 - keep
    else:
        return None
    is_square = tensor.ndim >= 2 and tensor.shape[-1] == tensor.shape[-2]
    if (is_square or tensor.ndim > 2) and tensor.shape[-2] > 1:
        for seen, hidden in ((keep, drop), (drop, keep)):
            if torch.equal(values == seen, _causal(tensor.shape).expand(tensor.shape)):
                return Mask(seen, hidden, dim, is_causal=True)
    is_padding = tensor.shape[dim] < 2 or (values.diff(dim=dim) != 0).sum(dim).max() <= 1
    return Mask(keep, drop, dim) if is_padding else None


def _kept_value(values: torch.Tensor, dim: int, dtype: torch.dtype, name: str) -> float:
    """Hugging Face marks tokens with 1, and PyTorch's own layers mark padding with True."""
    if "attention_mask" in name and dtype != torch.bool:
        return 1
    unpadded = values.amin(dim)[values.amin(dim) == values.amax(dim)]
    return float(unpadded.max()) if unpadded.numel() else float(not (dtype == torch.bool and "pad" in name))


def _causal(shape: Sequence[int]) -> torch.Tensor:
    return torch.ones(*shape[-2:], dtype=torch.bool).tril(max(0, shape[-1] - shape[-2]))


def padding(output: torch.Tensor, inputs: Sequence[torch.Tensor], masks: Mapping[int, Mask]) -> torch.Tensor:
    """Where an output belongs to a padded position."""
    found = torch.zeros(output.shape, dtype=torch.bool)
    lengths = {each.shape[1] for each in inputs if each.ndim > 1}  # a mask also covers the cached tokens before these
    for number, mask in masks.items():
        tensor = inputs[number]
        if mask.is_causal or not mask.dim or output.shape[:1] != tensor.shape[:1]:
            continue
        dropped = (tensor != mask.keep).movedim(mask.dim, 1).reshape(len(tensor), tensor.shape[mask.dim], -1).all(-1)
        for dim, size in list(enumerate(output.shape))[1:]:
            if size == dropped.shape[1] or (dim == 1 and size in lengths and 0 < size < dropped.shape[1]):
                shape = [len(tensor), *(size if each == dim else 1 for each in range(1, output.ndim))]
                found |= dropped[:, -size:].reshape(shape)
                break
    return found
