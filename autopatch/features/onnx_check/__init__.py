"""Every ONNX export is checked against PyTorch, operator by operator."""

from autopatch.base import settings
from autopatch.engine.feature import Feature


def _setting_problems() -> list[str]:
    from autopatch.features.onnx_check import report

    return settings.problems(report.destination)


FEATURE = Feature(
    "onnx-check",
    "Every ONNX export is checked against PyTorch, operator by operator",
    order=40,
    after_import={
        "torch.onnx._internal.exporter._core": [f"{__name__}.torch"],
        "torch.onnx._internal.torchscript_exporter.utils": [f"{__name__}.torchscript"],
        "deepspeed.launcher.multinode_runner": ["autopatch.features.launcher"],
    },
    setting_problems=_setting_problems,
)
