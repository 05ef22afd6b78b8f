"""Stand-ins for flash_attn, xformers, apex and other CUDA-only packages."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import COMPILER, LAUNCHER

FEATURE = Feature(
    "cuda-libs",
    "Stand-ins for flash_attn, xformers, apex and other CUDA-only packages",
    __name__,
    at_start=["finder"],
    after_import={"torch._dynamo": ["compiler"]},
    when_sought={
        f"{__name__}.packages": ["statements"],  # the first stand-in imports it; until then no `import` is patched
        "triton.runtime": ["real_triton"],
    },
    includes=[COMPILER, LAUNCHER],
    order=Order.DEVICE,
)
