"""Attention, SwiGLU, and the small operators that models import beside them."""

from torch import unbind

from . import fmha
from .fmha import (
    AttentionBias,
    LowerTriangularMask,
    memory_efficient_attention,
    memory_efficient_attention_forward,
)
from .indexing import index_select_cat, scaled_index_add
from .swiglu_op import SwiGLU, swiglu

__all__ = [
    "AttentionBias",
    "LowerTriangularMask",
    "SwiGLU",
    "fmha",
    "index_select_cat",
    "memory_efficient_attention",
    "memory_efficient_attention_forward",
    "scaled_index_add",
    "swiglu",
    "unbind",
]
