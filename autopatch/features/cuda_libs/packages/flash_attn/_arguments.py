"""FlashAttention's arguments and results, in the kernels' terms."""

from collections.abc import Sequence

import torch
from torch import Tensor

from autopatch.devices.kernels.scoring import Scoring
from autopatch.features.cuda_libs.arguments import check_dropout


def scoring_for(
    q: Tensor,
    batch: int,
    dropout_p: float,
    softmax_scale: float | None,
    causal: bool,
    window_size: Sequence[int],
    softcap: float,
    alibi_slopes: Tensor | None,
    deterministic: bool,
) -> Scoring:
    check_dropout("dropout_p", dropout_p)
    heads, size = q.shape[-2:]
    if alibi_slopes is not None:
        if alibi_slopes.shape not in ((heads,), (batch, heads)):
            raise ValueError(f"alibi_slopes must be ({heads},) or ({batch}, {heads}), not {tuple(alibi_slopes.shape)}")
        alibi_slopes = alibi_slopes.detach().expand(batch, heads)
    left, right = (None if each < 0 else each for each in window_size)
    return Scoring(
        scale=size**-0.5 if softmax_scale is None else softmax_scale,
        left=left,
        right=0 if causal else right,
        dropout=dropout_p,
        softcap=softcap,
        alibi_slopes=alibi_slopes,
        deterministic=deterministic,
    )


def unpack(packed: Tensor, name: str, count: int) -> Sequence[Tensor]:
    if packed.dim() < 4 or packed.shape[-3] != count:
        raise ValueError(f"{name} must end in ({count}, heads, head size); its shape is {tuple(packed.shape)}")
    return tuple(packed.unbind(-3))


def as_softmax_lse(lse: Tensor) -> Tensor:
    """FlashAttention marks a query that sees no key with +inf."""
    return lse.masked_fill(lse == -torch.inf, torch.inf)


def with_probs(out: Tensor, lse: Tensor, scoring: Scoring) -> tuple[Tensor, Tensor, Tensor]:
    """The result under `return_attn_probs`. FlashAttention too leaves the third empty unless there is dropout."""
    if scoring.dropout:
        raise NotImplementedError("autopatch's flash_attn does not implement return_attn_probs with dropout_p > 0")
    return out, as_softmax_lse(lse), out.new_empty(0)
