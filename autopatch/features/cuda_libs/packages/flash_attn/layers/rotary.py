"""Rotary position embeddings. The functions whose names end in `_` write their result over their input."""

from typing import Any

import torch
from torch import Tensor

from autopatch.devices.kernels.precision import without_autocast
from autopatch.features.cuda_libs.in_place import take_place

from ..ops.triton.rotary import apply_rotary


def rotate_half(x: Tensor, interleaved: bool = False) -> Tensor:
    """A quarter turn of each pair."""
    axis = -1 if interleaved else -2
    first, second = x.unflatten(-1, (-1, 2) if interleaved else (2, -1)).unbind(axis)
    return torch.stack((-second, first), axis).flatten(-2)


def apply_rotary_emb_torch(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False) -> Tensor:
    """The tables have a row for each token of `x`. Types are promoted as usual, and the tables get gradients."""
    cos, sin = (torch.stack((each, each), -1 if interleaved else -2).flatten(-2).unsqueeze(-2) for each in (cos, sin))
    turning, rest = x.split((cos.shape[-1], x.shape[-1] - cos.shape[-1]), -1)
    return torch.cat((turning * cos + rotate_half(turning, interleaved) * sin, rest), -1)


def apply_rotary_emb(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    interleaved: bool = False,
    inplace: bool = False,
    seqlen_offsets: int | Tensor = 0,
    cu_seqlens: Tensor | None = None,
    max_seqlen: int | None = None,
) -> Tensor:
    return apply_rotary(x, cos, sin, seqlen_offsets, cu_seqlens, max_seqlen, interleaved, inplace)


apply_rotary_emb_func = apply_rotary_emb


def apply_rotary_emb_qkv_(
    qkv: Tensor,
    cos: Tensor,
    sin: Tensor,
    cos_k: Tensor | None = None,
    sin_k: Tensor | None = None,
    interleaved: bool = False,
    seqlen_offsets: int | Tensor = 0,
    num_heads_q: int | None = None,
) -> Tensor:
    """`qkv` is (batch, length, 3, heads, size), or with `num_heads_q` (batch, length, heads of all three, size)."""
    if qkv.dim() == 5 and qkv.shape[2] == 3:
        q, k, v = qkv.unbind(2)
    elif qkv.dim() == 4 and num_heads_q is not None:
        heads_k = (qkv.shape[2] - num_heads_q) // 2
        q, k, v = qkv.split((num_heads_q, heads_k, heads_k), 2)
    else:
        raise ValueError(f"qkv must be (batch, length, 3, heads, size) or come with num_heads_q: {tuple(qkv.shape)}")
    cos_k, sin_k = cos if cos_k is None else cos_k, sin if sin_k is None else sin_k
    q = apply_rotary(q, cos, sin, seqlen_offsets, interleaved=interleaved)
    return _refill(qkv, q, apply_rotary(k, cos_k, sin_k, seqlen_offsets, interleaved=interleaved), v)


def apply_rotary_emb_kv_(
    kv: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False, seqlen_offsets: int | Tensor = 0
) -> Tensor:
    """`kv` is (batch, length, 2, heads, size)."""
    k, v = kv.unbind(2)
    return _refill(kv, apply_rotary(k, cos, sin, seqlen_offsets, interleaved=interleaved), v)


def _refill(packed: Tensor, *parts: Tensor) -> Tensor:
    with without_autocast(packed):
        return take_place(packed, torch.cat(parts, 2).view(packed.shape))


class RotaryEmbedding(torch.nn.Module):
    """RoPE, or with `scale_base` xPos. The private names are flash_attn's, because models' subclasses use them."""

    def __init__(
        self,
        dim: int,
        base: float = 10000.0,
        interleaved: bool = False,
        scale_base: float | None = None,
        device: Any = None,
    ) -> None:
        super().__init__()
        self.dim, self.base, self.interleaved, self.scale_base = dim, float(base), interleaved, scale_base
        self.register_buffer("inv_freq", self._compute_inv_freq(device), persistent=False)
        self.register_buffer("scale", None if scale_base is None else self._decay(device), persistent=False)
        self._seq_len_cached = 0
        self._cos_cached: Tensor = None
        self._sin_cached: Tensor = None
        self._cos_k_cached: Tensor = None
        self._sin_k_cached: Tensor = None

    def _fractions(self, device: Any) -> Tensor:
        return torch.arange(0, self.dim, 2, device=device, dtype=torch.float32) / self.dim

    def _compute_inv_freq(self, device: Any = None) -> Tensor:
        return self.base ** -self._fractions(device)

    def _decay(self, device: Any) -> Tensor:
        return (self._fractions(device) + 0.4) / 1.4

    def _update_cos_sin_cache(self, seqlen: int, device: Any = None, dtype: Any = None) -> None:
        known = self._cos_cached
        if known is not None and seqlen <= self._seq_len_cached and (known.device, known.dtype) == (device, dtype):
            return
        # Angles need float32, which the buffers lose if the model is cast. Tables made while inferring must also train.
        inv_freq = self.inv_freq.to(device) if self.inv_freq.dtype == torch.float32 else self._compute_inv_freq(device)
        with torch.inference_mode(False):
            positions = torch.arange(seqlen, device=device, dtype=torch.float32)[:, None]
            cos, sin = (positions * inv_freq).cos(), (positions * inv_freq).sin()
            if self.scale_base is not None:
                scale = self._decay(device) ** ((positions - seqlen // 2) / self.scale_base)
                self._cos_k_cached, self._sin_k_cached = (cos / scale).to(dtype), (sin / scale).to(dtype)
                cos, sin = cos * scale, sin * scale
            self._seq_len_cached, self._cos_cached, self._sin_cached = seqlen, cos.to(dtype), sin.to(dtype)

    def forward(
        self,
        qkv: Tensor,
        kv: Tensor | None = None,
        seqlen_offset: int | Tensor = 0,
        max_seqlen: int | None = None,
        num_heads_q: int | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Rotates in place. With `kv`, the first argument holds only the queries."""
        if max_seqlen is None:
            offset = int(seqlen_offset.max()) if isinstance(seqlen_offset, Tensor) else seqlen_offset
            max_seqlen = qkv.shape[1] + offset
        self._update_cos_sin_cache(max_seqlen, device=qkv.device, dtype=qkv.dtype)
        for_q = self._cos_cached, self._sin_cached
        for_k = for_q if self.scale_base is None else (self._cos_k_cached, self._sin_k_cached)
        if kv is None:
            return apply_rotary_emb_qkv_(qkv, *for_q, *for_k, self.interleaved, seqlen_offset, num_heads_q)
        q = apply_rotary_emb(qkv, *for_q, self.interleaved, True, seqlen_offset)
        return q, apply_rotary_emb_kv_(kv, *for_k, self.interleaved, seqlen_offset)
