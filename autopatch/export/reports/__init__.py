"""Tell the user what the checks found. Loaded at start-up, so it imports little."""

from __future__ import annotations

import os
import sys

from autopatch.base import log, settings
from autopatch.engine import strict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from autopatch.export.checks.results import Result

VARIABLE = "AUTOPATCH_ONNX_REPORT"
_FORMATS = {"sarif": "sarif", "json": "sarif", "html": "html", "htm": "html"}


def destination() -> tuple[str, str] | None:
    """The report's path and format."""
    if not (path := settings.path(VARIABLE)):
        return None
    if not (form := _FORMATS.get(path.rpartition(".")[2].lower())):
        raise settings.SettingError(VARIABLE, "a file name that ends in .sarif, .json or .html")
    return path, form


def is_wanted() -> bool:
    try:
        return destination() is not None
    except settings.SettingError:
        return False  # reported at start-up


def _import_runtime() -> None:
    """The program did not ask for ONNX Runtime, so it must not come with its telemetry on."""
    switch = "ORT_DISABLE_TELEMETRY"
    is_ours = switch not in os.environ and "onnxruntime" not in sys.modules
    os.environ.update({switch: "1"} if is_ours else {})
    try:
        import onnxruntime  # noqa: F401
    finally:
        if is_ours:
            del os.environ[switch]


def can_check() -> bool:
    try:
        _import_runtime()
        import onnx_ir  # noqa: F401
        import onnxscript  # noqa: F401
    except ImportError as error:
        strict.problem(f"onnx-check cannot check this export: {error}; install onnxruntime and onnxscript")
        return False
    return True


def publish(title: str, results: list[Result]) -> None:
    from autopatch.export.checks.results import BROKE, Status
    from autopatch.export.reports import files, text

    summary = f"onnx-check: {title}: {text.summary(results)}"
    faults = text.faults(results)
    for line in text.skips(results):
        log.info(f"onnx-check: {line}")
    if is_wanted() and (target := destination()):
        try:
            files.write(*target, title, results)
            summary += f"; see {target[0]}" if faults else ""
        except OSError as error:
            strict.problem(f"onnx-check could not write its report: {error}")
    if settings.is_strict() and any(each.status is Status.MISMATCH for each in results):
        raise RuntimeError(f"{summary}\n{faults}\nThe model was not saved, because AUTOPATCH_STRICT is set.")
    log.notice(f"warning: {summary}\n{faults}" if faults else summary)
    if broken := next((each for each in results if each.detail.startswith(BROKE)), None):
        log.warning(f"onnx-check: {broken.place.operator}: {broken.detail}")
