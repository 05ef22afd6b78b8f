"""Checkpoints load as fake tensors under `FakeTensorMode`, and an export fills them in from the files."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import COMPILER, LAUNCHER, STREAMING

FEATURE = Feature(
    "fake-weights",
    "Checkpoints load as fake tensors under FakeTensorMode; the export fills them in from the files",
    __name__,
    after_import={
        "torch": ["torch", "fx"],
        "safetensors": ["safetensors"],
        "transformers.core_model_loading": ["transformers"],
        "torch.onnx._internal.exporter._core": ["onnx"],
    },
    includes=[STREAMING, COMPILER, LAUNCHER],
    order=Order.FAKE_WEIGHTS,
)
