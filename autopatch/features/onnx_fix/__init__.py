"""Operators that the ONNX exporter gets silently wrong are exported correctly."""

from autopatch.engine.feature import Feature

FEATURE = Feature(
    "onnx-fix",
    "Operators that the ONNX exporter gets silently wrong are exported correctly",
    order=45,
    after_import={
        "torch.onnx._internal.exporter._core": [f"{__name__}.torch"],
        "onnxscript.optimizer": [f"{__name__}.optimizer"],
        "deepspeed.launcher.multinode_runner": ["autopatch.features.launcher"],
    },
)
