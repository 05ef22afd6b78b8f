"""Operators that the ONNX exporter gets silently wrong are exported correctly."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import LAUNCHER

FEATURE = Feature(
    "onnx-fix",
    "Operators that the ONNX exporter gets silently wrong are exported correctly",
    __name__,
    after_import={
        "torch.onnx": ["unfixed"],
        "torch.onnx._internal.exporter._core": ["torch"],
        "onnxscript.optimizer": ["optimizer"],
    },
    includes=[LAUNCHER],
    order=Order.EXPORT_FIX,
)
