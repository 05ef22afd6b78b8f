"""Stand-ins for flash_attn, xformers, apex and other CUDA-only packages."""

from autopatch.engine.feature import Feature
from autopatch.features import Order

_SUMMARY = "Stand-ins for flash_attn, xformers, apex and other CUDA-only packages"
FEATURE = Feature("cuda-libs", _SUMMARY, __name__, order=Order.DEVICE)
