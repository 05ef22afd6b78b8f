"""Run a model as another correct implementation might. What that does to an output shows how exact it can be."""

import re
from typing import Any

import torch
from torch.utils._pytree import tree_map

from autopatch.compat.torch_modes import DispatchMode
from autopatch.export.comparison import TOLERANCES, few_roundings

RUNS = 4
# Sums, whose order is free, and functions that a library approximates.
_INEXACT = re.compile(
    r"conv|mm|linear|dot|sum|mean|var|std|norm|softmax|attention|rnn|lstm|gru|fft|avg_pool"
    r"|exp$|log|pow|sqrt"
)
_SATURATES = re.compile(r"tanh|sigmoid|gelu|silu|glu|erf|elu|celu|softplus|mish|sin|cos")
_QUANTISES = re.compile(r"^(fake_)?quantize_per|^_fake_quantize|fused_moving_avg_obs_f")
_ORDERINGS = (torch.ops.aten.topk.default, torch.ops.aten.sort.default, torch.ops.aten.sort.stable)


class OtherRounding(DispatchMode):
    """Moves each inexact result by a few roundings, and puts equal values in another order."""

    def __init__(self, run: int) -> None:
        super().__init__()
        self._run = run
        # Two runs move each value in opposite directions, so a threshold within reach is sure to be crossed.
        self._generator = torch.Generator().manual_seed(run // 2)
        self._direction = (-1) ** run

    def moved(self, value: Any, times: float = 1) -> Any:
        """A tensor of whole numbers stays, since it mostly holds counts or positions."""
        if type(value) is not torch.Tensor or value.dtype not in TOLERANCES or value.layout != torch.strided:
            return value
        if value.equal(value.round()):
            return value
        moved = torch.empty_like(value).copy_(value * (1 + times * few_roundings(value) * self._noise(value)))
        return moved.copy_(torch.where(moved.isfinite(), moved, value))

    def _noise(self, like: torch.Tensor) -> torch.Tensor:
        noise = torch.randn(like.shape, generator=self._generator, dtype=torch.float64, device="cpu")
        return (self._direction * noise).to(like.device, torch.promote_types(like.dtype, torch.float32))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload) or func.is_view:
            return func(*args, **kwargs)
        name = func.overloadpacket.__name__
        if _QUANTISES.search(name):  # the largest weight lies exactly between two steps
            args = (self.moved(args[0].detach()), *args[1:])
        result = func(*args, **kwargs)
        if func._schema.is_mutable:
            return result
        if func in _ORDERINGS:
            named = {each.name: each.default_value for each in func._schema.arguments}
            named |= dict(zip(named, args, strict=False)) | kwargs
            return result if named.get("stable") or not args[0].ndim else self._in_another_order(args[0], named)
        if name == "dequantize" and args[0].qscheme() == torch.per_tensor_affine:
            return result + args[0].q_scale() * self._noise(result).sign()  # integer kernels round by a whole step
        if name in ("sum", "mean", "cumsum") and result.numel() and result.element_size() > 2:
            # PyTorch adds in pairs or in float64. Added one by one, the roundings make a random walk.
            terms = max(args[0].shape, default=1) if name == "cumsum" else args[0].numel() / result.numel()
            return self.moved(result, max(1, terms**0.5 / 16))
        if _SATURATES.fullmatch(name):  # approximations are exact to a fraction of 1, however small their result
            return self.moved(result) + torch.finfo(result.dtype).eps * self._noise(result).to(result.dtype)
        return tree_map(self.moved, result) if _INEXACT.search(name) else result

    def _in_another_order(self, source: torch.Tensor, named: dict[str, Any]) -> Any:
        dim, descending, last_first = named["dim"], named.get("largest", named.get("descending")), self._run % 2
        values, indices = (source.flip(dim) if last_first else source).sort(stable=True, dim=dim, descending=descending)
        indices = source.shape[dim] - 1 - indices if last_first else indices
        shift = self._run if named.get("sorted") is False else 0
        count = named.get("k", source.shape[dim])
        return tuple(each.narrow(dim, 0, count).roll(shift, dim) for each in (values, indices))
