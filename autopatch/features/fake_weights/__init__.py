"""Checkpoints load as fake tensors under `FakeTensorMode`, and an export fills them in from the files."""

from autopatch.engine.feature import Feature

FEATURE = Feature(
    "fake-weights",
    "Checkpoints load as fake tensors under FakeTensorMode; the export fills them in from the files",
    order=20,
    after_import={
        "torch": [f"{__name__}.torch", f"{__name__}.fx"],
        "safetensors": [f"{__name__}.safetensors"],
        "transformers.core_model_loading": [f"{__name__}.transformers"],
        "torch.onnx._internal.exporter._core": [f"{__name__}.onnx", "autopatch.features.weights.streaming"],
        "torch._dynamo.trace_rules": ["autopatch.features.compiler"],
        "deepspeed.launcher.multinode_runner": ["autopatch.features.launcher"],
    },
)
