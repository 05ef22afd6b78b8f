"""CUDA code runs on a machine with no accelerator."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import ASCEND, CUDA

_SUMMARY = "CUDA code runs on a machine with no accelerator"
FEATURE = Feature("cpu", _SUMMARY, includes=[CUDA, ASCEND], order=Order.DEVICE)
