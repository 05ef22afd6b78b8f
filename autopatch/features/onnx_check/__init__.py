"""Every ONNX export is checked against PyTorch, operator by operator."""

from autopatch.base import settings
from autopatch.engine.feature import Feature, Manifest
from autopatch.features import Order
from autopatch.features._shared import LAUNCHER


def _setting_problems() -> list[str]:
    from autopatch.export import reports

    return settings.problems(reports.destination)


FEATURE = Feature(
    "onnx-check",
    "Every ONNX export is checked against PyTorch, operator by operator",
    Manifest(
        __name__,
        after_import={
            "torch.onnx._internal.exporter._core": ["torch"],
            "torch.onnx._internal.torchscript_exporter.utils": ["torchscript"],
        },
        includes=[LAUNCHER],
    ),
    order=Order.EXPORT_CHECK,
    setting_problems=_setting_problems,
)
