"""The feed-forward block w3(silu(w1(x)) * w2(x))."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import linear, silu

from autopatch.devices import accelerator_of


def swiglu(
    x: Tensor,
    w1: Tensor,
    b1: Tensor | None,
    w2: Tensor,
    b2: Tensor | None,
    w3: Tensor,
    b3: Tensor | None,
    *,
    op: Any = None,
) -> Tensor:
    _refuse(op)
    if w1.shape != w2.shape:
        raise ValueError(f"w1 and w2 must have one shape, not {tuple(w1.shape)} and {tuple(w2.shape)}")
    return linear(silu(linear(x, w1, b1)) * linear(x, w2, b2), w3, b3)


def _refuse(op: Any) -> None:
    if op is not None:
        raise NotImplementedError("autopatch's xformers does not implement a choice of op for SwiGLU; leave it None")


class SwiGLU(nn.Module):
    """With `_pack_weights`, w1 and w2 are the two halves of one layer, `w12`."""

    def __init__(
        self,
        in_features: int,
        hidden_features: int | None,
        out_features: int | None = None,
        bias: bool = True,
        *,
        _pack_weights: bool = True,
    ) -> None:
        super().__init__()
        self.in_features = in_features
        self.hidden_features = hidden_features or in_features
        self.out_features = out_features or in_features
        self.op = None
        self.w12 = nn.Linear(in_features, 2 * self.hidden_features, bias) if _pack_weights else None
        if not _pack_weights:
            self.w1, self.w2 = (nn.Linear(in_features, self.hidden_features, bias) for _ in range(2))
        self.w3 = nn.Linear(self.hidden_features, self.out_features, bias)

    def forward(self, x: Tensor) -> Tensor:
        _refuse(self.op)
        hidden = silu(self.w1(x)) * self.w2(x) if self.w12 is None else accelerator_of(x).swiglu(self.w12(x))
        return self.w3(hidden)
