"""Ordinary load-and-export scripts keep weights in files instead of RAM."""

from autopatch.engine.feature import Feature

FEATURE = Feature(
    "lowmem",
    "Ordinary load-and-export scripts keep weights in files instead of RAM",
    order=60,
    after_import={
        "torch": [f"{__name__}.torch"],
        "safetensors": [f"{__name__}.safetensors"],
        "transformers.core_model_loading": [f"{__name__}.transformers"],
        "torch.onnx._internal.exporter._core": ["autopatch.features.weights.streaming"],
        "torch._dynamo.trace_rules": ["autopatch.features.compiler", f"{__name__}.dynamo"],
        "deepspeed.launcher.multinode_runner": ["autopatch.features.launcher"],
    },
)
