"""Models with 16-bit and 8-bit float weights convert correctly, and stay compact."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import LAUNCHER

FEATURE = Feature(
    "openvino",
    "16-bit and 8-bit float models convert to OpenVINO correctly and stay compact",
    __name__,
    after_import={"openvino": ["convert"]},
    includes=[LAUNCHER],
    order=Order.EXPORT_FIX,
)
