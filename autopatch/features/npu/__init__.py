"""CUDA code runs on Ascend, and Ascend checkpoints load on any machine."""

from autopatch.engine.feature import Feature, Manifest
from autopatch.features import Order
from autopatch.features.cuda import CUDA

FEATURE = Feature(
    "npu",
    "CUDA code runs on Ascend, and Ascend checkpoints load on any machine",
    Manifest(
        __name__,
        before_import={"torch": ["autoload", "environment"], "torch_npu": ["torch_npu", "environment"]},
        after_import={"torch": ["torch"], "torch_npu": ["torch"]},
        includes=[CUDA],
    ),
    order=Order.DEVICE,
)
