"""Every ONNX export is checked against PyTorch, operator by operator and at the sizes that it declares."""

from autopatch.base import settings
from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import LAUNCHER

_REPORT_FORMATS = {"sarif": "sarif", "json": "sarif", "html": "html", "htm": "html"}


def report_file() -> tuple[str, str] | None:
    """The report's path and format."""
    if not (path := settings.path("AUTOPATCH_ONNX_REPORT")):
        return None
    if not (form := _REPORT_FORMATS.get(path.rpartition(".")[2].lower())):
        raise settings.SettingError("AUTOPATCH_ONNX_REPORT", "a file name that ends in .sarif, .json or .html")
    return path, form


FEATURE = Feature(
    "onnx-check",
    "Every ONNX export is checked against PyTorch, operator by operator and at the sizes that it declares",
    __name__,
    after_import={
        "torch.onnx": ["torchscript", "unchecked"],
        "torch.onnx._internal.exporter._compat": ["torch"],
    },
    includes=[LAUNCHER],
    order=Order.EXPORT_CHECK,
    setting_problems=lambda: settings.problems(report_file),
)
