"""Checks that several stand-ins make. Without them, a wrong shape could broadcast to a wrong result."""

from torch import Tensor


def check_qkv(q: Tensor, k: Tensor, v: Tensor, *layout: str) -> None:
    """`layout` names the dimensions, of which the last three are the length, the heads and the head size."""
    if any(each.dim() != len(layout) for each in (q, k, v)):
        problem = f"q, k and v must be ({', '.join(layout)})"
    elif q.shape[:-3] != k.shape[:-3] or q.shape[-1] != k.shape[-1]:
        problem = "q and k must have one batch size and one head size"
    elif k.shape[:-1] != v.shape[:-1]:
        problem = "k and v may differ only in their head size"
    elif not k.shape[-2] or q.shape[-2] % k.shape[-2]:
        problem = "the number of heads in k and v must divide that in q"
    elif not (q.dtype == k.dtype == v.dtype and q.is_floating_point()):
        raise TypeError(f"q, k and v must have one floating-point type, not {q.dtype}, {k.dtype} and {v.dtype}")
    else:
        return
    raise ValueError(f"{problem}; their shapes are {tuple(q.shape)}, {tuple(k.shape)} and {tuple(v.shape)}")


def check_dropout(name: str, probability: float) -> None:
    if not 0 <= probability < 1:
        raise ValueError(f"{name} must be at least 0 and less than 1, not {probability}")
