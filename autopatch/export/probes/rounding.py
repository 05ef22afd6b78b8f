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
    r"|exp$|log|tanh|sigmoid|gelu|silu|erf|sin$|cos$|pow|sqrt"
)
_ORDERINGS = (torch.ops.aten.topk.default, torch.ops.aten.sort.default, torch.ops.aten.sort.stable)


class OtherRounding(DispatchMode):
    """Moves each inexact result by a few roundings, and puts equal values in another order."""

    def __init__(self, run: int) -> None:
        super().__init__()
        self._run = run
        # Two runs move each value in opposite directions, so a threshold within reach is sure to be crossed.
        self._generator = torch.Generator().manual_seed(run // 2)
        self._direction = (-1) ** run

    def moved(self, value: Any) -> Any:
        """Whole numbers stay, since they are mostly counts and positions."""
        if type(value) is not torch.Tensor or value.dtype not in TOLERANCES or value.layout != torch.strided:
            return value
        moved = torch.empty_like(value).copy_(value * (1 + few_roundings(value) * self._noise(value)))
        return moved.copy_(torch.where((value == value.round()) | ~moved.isfinite(), value, moved))

    def _noise(self, like: torch.Tensor) -> torch.Tensor:
        noise = torch.randn(like.shape, generator=self._generator, dtype=torch.float64, device="cpu")
        return (self._direction * noise).to(like.device, torch.promote_types(like.dtype, torch.float32))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if not isinstance(func, torch._ops.OpOverload) or func.is_view or func._schema.is_mutable:
            return result
        if func in _ORDERINGS:
            named = {each.name: each.default_value for each in func._schema.arguments}
            named |= dict(zip(named, args, strict=False)) | kwargs
            return result if named.get("stable") or not args[0].ndim else self._in_another_order(args[0], named)
        if (name := func.overloadpacket.__name__) == "dequantize" and args[0].qscheme() == torch.per_tensor_affine:
            return result + args[0].q_scale() * self._noise(result).sign()  # integer kernels round by a whole step
        return tree_map(self.moved, result) if _INEXACT.search(name) else result

    def _in_another_order(self, source: torch.Tensor, named: dict[str, Any]) -> Any:
        dim, descending, last_first = named["dim"], named.get("largest", named.get("descending")), self._run % 2
        values, indices = (source.flip(dim) if last_first else source).sort(stable=True, dim=dim, descending=descending)
        indices = source.shape[dim] - 1 - indices if last_first else indices
        shift = self._run if named.get("sorted") is False else 0
        count = named.get("k", source.shape[dim])
        return tuple(each.narrow(dim, 0, count).roll(shift, dim) for each in (values, indices))
