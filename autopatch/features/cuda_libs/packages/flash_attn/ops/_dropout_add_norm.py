"""What the older interfaces of LayerNorm and RMSNorm share."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from autopatch.devices.kernels.precision import widened

from .triton.layer_norm import layer_norm_fn


def dropout_add_norm(
    is_rms_norm: bool,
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
    """The norm; then with `prenorm` the sum, and with `return_dropout_mask` bytes that are 1 where x0 was kept."""
    out, total, kept, _ = layer_norm_fn(
        x0 if layerscale is None else widened(x0) * layerscale,
        weight,
        bias,
        residual,
        eps=epsilon,
        dropout_p=dropout_p,
        rowscale=rowscale,
        prenorm=True,
        residual_in_fp32=residual_in_fp32,
        is_rms_norm=is_rms_norm,
        return_dropout_mask=True,
        out_dtype=x0.dtype,
    )
    results = [out]
    if prenorm:
        results.append(total.to(x0.dtype) if residual is None and not residual_in_fp32 else total)
    if return_dropout_mask:
        results.append(torch.ones_like(x0, dtype=torch.uint8) if kept is None else kept.to(torch.uint8))
    return out if len(results) == 1 else tuple(results)


class DropoutAddNorm(nn.Module):
    is_rms_norm: ClassVar[bool]

    def __init__(
        self,
        hidden_size: int,
        prenorm: bool = False,
        p: float = 0.0,
        eps: float = 1e-5,
        residual_in_fp32: bool = False,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.prenorm, self.p, self.eps, self.residual_in_fp32 = prenorm, p, eps, residual_in_fp32
        self.weight = nn.Parameter(torch.empty(hidden_size, device=device, dtype=dtype))
        self.register_parameter("bias", None if self.is_rms_norm else nn.Parameter(torch.empty_like(self.weight)))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x0: Tensor, residual: Tensor | None = None) -> Any:
        arguments = x0, residual, self.weight, self.bias, self.p if self.training else 0.0, self.eps
        return dropout_add_norm(
            self.is_rms_norm, *arguments, prenorm=self.prenorm, residual_in_fp32=self.residual_in_fp32
        )
