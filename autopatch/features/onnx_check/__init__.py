"""Every ONNX export is checked against PyTorch, operator by operator."""

from autopatch.engine.feature import Feature


def _check_settings() -> None:
    from autopatch.features.onnx_check import report

    report.destination()


FEATURE = Feature(
    "onnx-check",
    "Every ONNX export is checked against PyTorch, operator by operator",
    order=40,
    after_import={
        "torch.onnx._internal.exporter._core": [f"{__name__}.torch"],
        "torch.onnx._internal.torchscript_exporter.utils": [f"{__name__}.torchscript"],
        "deepspeed.launcher.multinode_runner": ["autopatch.features.launcher"],
    },
    check_settings=_check_settings,
)
