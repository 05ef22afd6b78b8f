"""Stand-ins for flash_attn, xformers, apex and other CUDA-only packages."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import COMPILER, LAUNCHER

FEATURE = Feature(
    "cuda-libs",
    "Stand-ins for flash_attn, xformers, apex and other CUDA-only packages",
    __name__,
    at_start=["finder"],
    # The first stand-in to be loaded imports `packages`. Until then, no import statement passes through a patch.
    after_import={f"{__name__}.packages": ["statements"]},
    includes=[COMPILER, LAUNCHER],
    order=Order.DEVICE,
)
