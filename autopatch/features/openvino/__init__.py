"""Conversions are checked. Masked attention and 16-bit or 8-bit float weights convert correctly, and stay compact."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import LAUNCHER

FEATURE = Feature(
    "openvino",
    "Conversions to OpenVINO are checked; masked attention and 16-bit or 8-bit float models convert correctly",
    __name__,
    after_import={"openvino": ["convert"]},
    includes=[LAUNCHER],
    order=Order.EXPORT_FIX,
)
