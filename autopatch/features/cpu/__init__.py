"""CUDA code runs on a machine with no accelerator."""

from autopatch.engine.feature import Feature
from autopatch.features import cuda

FEATURE = Feature("cpu", "CUDA code runs on a machine with no accelerator", order=70, after_import=cuda.AFTER_IMPORT)
