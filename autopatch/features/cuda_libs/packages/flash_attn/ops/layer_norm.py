"""The older interface of LayerNorm."""

from typing import Any

from torch import Tensor

from ._dropout_add_norm import DropoutAddNorm, dropout_add_norm
from .triton.layer_norm import layer_norm_fn


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None, epsilon: float) -> Tensor:
    return layer_norm_fn(x, weight, bias, eps=epsilon)


def dropout_add_layer_norm(
    x0: Tensor,
    residual: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    dropout_p: float,
    epsilon: float,
    rowscale: Tensor | None = None,
    layerscale: Tensor | None = None,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    return_dropout_mask: bool = False,
) -> Any:
    options = rowscale, layerscale, prenorm, residual_in_fp32, return_dropout_mask
    return dropout_add_norm(False, x0, residual, weight, bias, dropout_p, epsilon, *options)


class DropoutAddLayerNorm(DropoutAddNorm):
    is_rms_norm = False
