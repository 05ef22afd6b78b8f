"""LayerNorm or RMSNorm of dropout(x * rowscale) + dropout(x1) + residual."""

from typing import Any

import torch
from torch import Tensor, nn

from autopatch.devices import accelerator_of
from autopatch.devices.kernels.precision import widened, without_autocast
from autopatch.features.cuda_libs.arguments import check_dropout
from autopatch.features.cuda_libs.in_place import take_place


def layer_norm_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None = None,
    x1: Tensor | None = None,
    weight1: Tensor | None = None,
    bias1: Tensor | None = None,
    eps: float = 1e-6,
    dropout_p: float = 0.0,
    rowscale: Tensor | None = None,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    zero_centered_weight: bool = False,
    is_rms_norm: bool = False,
    return_dropout_mask: bool = False,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    residual_out: Tensor | None = None,
) -> Any:
    """The norm; then with `weight1` a second one, with `prenorm` the sum, and with `return_dropout_mask` two masks."""
    check_dropout("dropout_p", dropout_p)
    if weight.shape != x.shape[-1:] or any(each is not None and each.shape != x.shape for each in (residual, x1)):
        raise ValueError(f"x is {tuple(x.shape)}, so residual and x1 must be too, and weight ({x.shape[-1]},)")
    total = x if rowscale is None else widened(x) * rowscale.reshape(*x.shape[:-1], 1)
    total, kept = _dropout(total, dropout_p)
    x1, kept1 = (None, None) if x1 is None else _dropout(x1, dropout_p)
    for term in (x1, residual):
        total = total if term is None else widened(total) + term

    results = []
    for scale, shift in [(weight, bias)] if weight1 is None else [(weight, bias), (weight1, bias1)]:
        scale = widened(scale) + 1 if zero_centered_weight else scale
        results.append(_normalize(total, scale, shift, eps, is_rms_norm).to(out_dtype or x.dtype))
    if out is not None:
        results[0] = take_place(out, results[0].view(out.shape))
    stream_dtype = residual.dtype if residual is not None else torch.float32 if residual_in_fp32 else x.dtype
    if residual_out is not None:
        total = take_place(residual_out, total.to(residual_out.dtype).view(residual_out.shape))
    if prenorm:
        results.append(total.to(stream_dtype))
    if return_dropout_mask:
        results += [kept, kept1]
    return results[0] if len(results) == 1 else tuple(results)


def rms_norm_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None = None,
    x1: Tensor | None = None,
    weight1: Tensor | None = None,
    bias1: Tensor | None = None,
    eps: float = 1e-6,
    dropout_p: float = 0.0,
    rowscale: Tensor | None = None,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    zero_centered_weight: bool = False,
    return_dropout_mask: bool = False,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    residual_out: Tensor | None = None,
) -> Any:
    tensors = x, weight, bias, residual, x1, weight1, bias1
    options = eps, dropout_p, rowscale, prenorm, residual_in_fp32, zero_centered_weight
    return layer_norm_fn(*tensors, *options, True, return_dropout_mask, out_dtype, out, residual_out)


def _dropout(x: Tensor, probability: float) -> tuple[Tensor, Tensor | None]:
    if not probability:
        return x, None
    kept = torch.rand_like(x, dtype=torch.float32) >= probability
    return torch.where(kept, widened(x) / (1 - probability), 0), kept


def _normalize(x: Tensor, weight: Tensor, bias: Tensor | None, eps: float, is_rms_norm: bool) -> Tensor:
    if is_rms_norm and bias is None:
        return accelerator_of(x).rms_norm(x, weight, eps)
    x = widened(x)
    if is_rms_norm:
        return accelerator_of(x).rms_norm(x, weight, eps) + bias
    with without_autocast(x):
        return nn.functional.layer_norm(x, weight.shape, weight.to(x), None if bias is None else bias.to(x), eps)


class RMSNorm(nn.Module):
    def __init__(
        self,
        hidden_size: int,
        eps: float = 1e-5,
        dropout_p: float = 0.0,
        zero_centered_weight: bool = False,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.eps, self.zero_centered_weight = eps, zero_centered_weight
        self.drop = nn.Dropout(dropout_p) if dropout_p else None
        self.weight = nn.Parameter(torch.empty(hidden_size, device=device, dtype=dtype))
        self.register_parameter("bias", None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.weight, 0 if self.zero_centered_weight else 1)

    def forward(
        self, x: Tensor, residual: Tensor | None = None, prenorm: bool = False, residual_in_fp32: bool = False
    ) -> Any:
        return rms_norm_fn(
            x,
            self.weight,
            self.bias,
            residual,
            eps=self.eps,
            dropout_p=self.drop.p if self.drop and self.training else 0.0,
            prenorm=prenorm,
            residual_in_fp32=residual_in_fp32,
            zero_centered_weight=self.zero_centered_weight,
        )
