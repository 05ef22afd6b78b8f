"""The first and the last step of a check, which the patches of both exporters share."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from autopatch.base import settings, strict
from autopatch.engine import namesakes, registry
from autopatch.export.checks import options
from autopatch.features.onnx_check import report_file


def begin() -> bool:
    """False if the export cannot be checked."""
    try:
        _import_libraries()
    except ImportError as error:
        strict.problem(f"onnx-check cannot check this export: {error}; install onnxruntime and onnxscript")
        return False
    options.keep_cases = bool(_wanted_report())
    options.fills_fakes = registry.is_enabled("fake-weights")
    options.weights_in_files = options.fills_fakes or registry.is_enabled("lowmem")
    return True


def publish(title: str, results: list[Any], is_saved: bool = False) -> None:
    from autopatch.export.reports import publishing

    publishing.publish(title, results, _wanted_report(), is_saved)


def refuse_if_wrong(title: str, results: list[Any]) -> None:
    """In strict mode, raise before a wrong model is saved."""
    from autopatch.export.reports import publishing

    if publishing.is_refused(results):
        publish(title, results)


def _wanted_report() -> tuple[str, str] | None:
    try:
        return report_file()
    except settings.SettingError:
        return None  # reported at start-up


def _import_libraries() -> None:
    """The program did not ask for ONNX Runtime, so it must not come with its telemetry on."""
    switch = "ORT_DISABLE_TELEMETRY"
    is_ours = switch not in os.environ and "onnxruntime" not in sys.modules
    os.environ.update({switch: "1"} if is_ours else {})
    try:
        for library in ("onnxruntime", "onnx", "onnx_ir", "onnxscript"):
            spec = getattr(sys.modules[library], "__spec__", None) if library in sys.modules else find_spec(library)
            if place := namesakes.namesake_at(library, spec):  # to import it would run the repository's own script
                raise ImportError(f"{place} only shares the name of the library {library}")
            import_module(library)
    finally:
        if is_ours:
            del os.environ[switch]
