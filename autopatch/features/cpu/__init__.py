"""CUDA code runs on a machine with no accelerator."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features.cuda import CUDA

FEATURE = Feature("cpu", "CUDA code runs on a machine with no accelerator", CUDA, order=Order.DEVICE)
