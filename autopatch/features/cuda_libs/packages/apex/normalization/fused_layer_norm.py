"""Layer and RMS normalisation, computed in float32 or better.

The result has the input's type, or in the mixed forms the weight's. Under autocast it has autocast's, unlike that of
torch's own. `memory_efficient` changes what the real kernels keep for the backward pass, and no result.
"""

from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from autopatch.compat.torch import autocast_function
from autopatch.devices import accelerator_of
from autopatch.devices.kernels.precision import widened, without_autocast

from .._arguments import refuse


def _shape(normalized_shape: Any) -> Any:
    return torch.Size([normalized_shape] if isinstance(normalized_shape, Integral) else normalized_shape)


def _result_type(like: Tensor) -> Any:
    kind = like.device.type
    if like.is_meta or like.dtype == torch.float64 or not autocast_function("is_autocast_enabled", kind)():
        return like.dtype
    return autocast_function("get_autocast_dtype", kind)()


def _layer_norm(x: Tensor, weight: Any, bias: Any, shape: Any, eps: float, dtype: Any) -> Tensor:
    x = widened(x)
    weight, bias = (None if each is None else each.to(x.dtype) for each in (weight, bias))
    with without_autocast(x):
        return torch.nn.functional.layer_norm(x, _shape(shape), weight, bias, eps).to(dtype)


def _rms_norm(x: Tensor, weight: Any, shape: Any, eps: float, dtype: Any) -> Tensor:
    shape = _shape(shape)
    weight = x.new_ones(shape) if weight is None else weight
    if x.shape[-len(shape) :] != shape or weight.shape != shape:
        found = f"the input is {tuple(x.shape)} and the weight {tuple(weight.shape)}"
        raise RuntimeError(f"normalized_shape is {tuple(shape)}, but {found}")
    common = torch.promote_types(x.dtype, weight.dtype)
    return accelerator_of(x).rms_norm(x.to(common), weight.to(common), eps).to(dtype)


def fused_layer_norm(input: Tensor, normalized_shape: Any, eps: float = 1e-6, memory_efficient: bool = False) -> Tensor:
    return _layer_norm(input, None, None, normalized_shape, eps, _result_type(input))


def fused_layer_norm_affine(
    input: Tensor, weight: Any, bias: Any, normalized_shape: Any, eps: float = 1e-6, memory_efficient: bool = False
) -> Tensor:
    return _layer_norm(input, weight, bias, normalized_shape, eps, _result_type(input))


def mixed_dtype_fused_layer_norm_affine(
    input: Tensor, weight: Any, bias: Any, normalized_shape: Any, eps: float = 1e-6, memory_efficient: bool = False
) -> Tensor:
    return _layer_norm(input, weight, bias, normalized_shape, eps, _result_type(weight))


def fused_rms_norm(input: Tensor, normalized_shape: Any, eps: float = 1e-6, memory_efficient: bool = False) -> Tensor:
    return _rms_norm(input, None, normalized_shape, eps, _result_type(input))


def fused_rms_norm_affine(
    input: Tensor, weight: Any, normalized_shape: Any, eps: float = 1e-6, memory_efficient: bool = False
) -> Tensor:
    return _rms_norm(input, weight, normalized_shape, eps, _result_type(input))


def mixed_dtype_fused_rms_norm_affine(
    input: Tensor, weight: Any, normalized_shape: Any, eps: float = 1e-6, memory_efficient: bool = False
) -> Tensor:
    return _rms_norm(input, weight, normalized_shape, eps, _result_type(weight))


class FusedLayerNormAffineFunction:
    """Megatron and its offspring call the autograd functions themselves."""

    apply = staticmethod(fused_layer_norm_affine)


class FusedRMSNormAffineFunction:
    apply = staticmethod(fused_rms_norm_affine)


class _Norm(torch.nn.Module):
    _starts: tuple[tuple[str, float], ...]  # the parameters, with their first values

    def __init__(
        self, normalized_shape: Any, eps: float = 1e-5, elementwise_affine: bool = True, memory_efficient: bool = False
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps = _shape(normalized_shape), eps
        self.elementwise_affine, self.memory_efficient = elementwise_affine, memory_efficient
        for name, _ in self._starts:
            param = torch.nn.Parameter(torch.empty(self.normalized_shape)) if elementwise_affine else None
            self.register_parameter(name, param)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for name, value in self._starts if self.elementwise_affine else ():
            torch.nn.init.constant_(getattr(self, name), value)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"


class FusedLayerNorm(_Norm):
    _starts = (("weight", 1.0), ("bias", 0.0))

    def forward(self, input: Tensor) -> Tensor:
        return fused_layer_norm_affine(input, self.weight, self.bias, self.normalized_shape, self.eps)


class FusedRMSNorm(_Norm):
    _starts = (("weight", 1.0),)

    def forward(self, input: Tensor) -> Tensor:
        return fused_rms_norm_affine(input, self.weight, self.normalized_shape, self.eps)


class _Mixed(_Norm):
    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 1e-5,
        *,
        memory_efficient: bool = False,
        elementwise_affine: bool = True,
    ) -> None:
        refuse(type(self).__name__, elementwise_affine=not elementwise_affine)
        super().__init__(normalized_shape, eps, True, memory_efficient)


class MixedFusedLayerNorm(_Mixed, FusedLayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return mixed_dtype_fused_layer_norm_affine(input, self.weight, self.bias, self.normalized_shape, self.eps)


class MixedFusedRMSNorm(_Mixed, FusedRMSNorm):
    def forward(self, input: Tensor) -> Tensor:
        return mixed_dtype_fused_rms_norm_affine(input, self.weight, self.normalized_shape, self.eps)
