"""`torch.save` returns after a snapshot, and the file is written in the background."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import COMPILER, EXITS, LAUNCHER

FEATURE = Feature(
    "async-save",
    "torch.save returns after a snapshot and writes in the background",
    __name__,
    # Not at torch's import: a script may have taken `from os import remove` by then.
    at_start=["stdlib", "buckets"],
    after_import={
        "torch": ["torch"],
        "torch_npu": ["torch", "torch_npu"],
    },
    includes=[EXITS, COMPILER, LAUNCHER],
    order=Order.ASYNC_SAVE,
)
