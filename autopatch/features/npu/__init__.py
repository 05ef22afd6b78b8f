"""CUDA code runs on Ascend, and Ascend checkpoints load on any machine."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import ASCEND, CUDA

FEATURE = Feature(
    "npu",
    "CUDA code runs on Ascend, and Ascend checkpoints load on any machine",
    __name__,
    before_import={"torch": ["environment"], "torch_npu": ["torch_npu", "environment"]},
    after_import={"torch": ["missing", "saving", "loading"], "torch_npu": ["saving"]},
    includes=[CUDA, ASCEND],
    order=Order.DEVICE,
)
