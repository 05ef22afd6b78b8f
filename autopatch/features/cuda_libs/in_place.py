"""Writing into a tensor as a CUDA extension does."""

from typing import Any

import torch
from torch import Tensor


def overwrite(target: Tensor, values: Tensor) -> Tensor:
    """autograd does not see the write. Callers rely on that: they pass views of tensors that it still needs."""
    target.data.copy_(values.detach())
    return target


class _TakePlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, target: Tensor, values: Tensor) -> Tensor:
        return overwrite(target, values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, grad


def take_place(target: Tensor, values: Tensor) -> Tensor:
    """`target` with the values and the history of `values`. Unlike `copy_`, it takes leaves and any kind of view."""
    return _TakePlace.apply(target, values) if values.requires_grad else overwrite(target, values)
