"""Print the results of an export, and write the report file, which covers every export of this process."""

import os
import re
import threading
from importlib.resources import files

import torch

from autopatch.base import log, settings, strict
from autopatch.export.checks.results import CHECK_FAILED, Case, CheckedExport, Result, Status
from autopatch.export.reports import html, sarif, text

_exports: list[CheckedExport] = []
_lock = threading.Lock()


def is_refused(results: list[Result]) -> bool:
    return settings.is_strict() and any(each.status is Status.MISMATCH for each in results)


def publish(title: str, results: list[Result], report: tuple[str, str] | None, is_saved: bool = False) -> None:
    """report: the file's path and format, if one is wanted."""
    summary = f"onnx-check: {title}: {text.summary(results)}"
    faults = text.faults(results)
    for line in text.skips(results):
        log.info(f"onnx-check: {line}")
    if report:
        try:
            _write_report(*report, title, results)
            summary += f"; see {report[0]}" if faults else ""
        except OSError as error:
            strict.problem(f"onnx-check could not write its report: {error}")
    if is_refused(results):
        fate = "Do not use the saved file. This is an error" if is_saved else "The model was not saved,"
        raise RuntimeError(f"{summary}\n{faults}\n{fate} because AUTOPATCH_STRICT is set.")
    log.notice(f"warning: {summary}\n{faults}" if faults else summary)
    if broken := next((each for each in results if each.detail.startswith(CHECK_FAILED)), None):
        log.warning(f"onnx-check: {broken.place.operator}: {broken.detail}")


def _write_report(path: str, form: str, title: str, results: list[Result]) -> None:
    folder, name = os.path.split(path)
    with _lock:
        _exports.append((title, results))
        os.makedirs(folder or ".", exist_ok=True)
        for index, result in enumerate(results):
            if result.case:
                label = re.sub(r"[^A-Za-z0-9]+", "-", result.place.operator)[:60]
                own = f"{os.path.splitext(name)[0]}-reproducers/{len(_exports)}-{index}-{label}"
                _write_reproducer(os.path.join(folder, own), result.case)
                result.reproducer = f"{own}/reproduce.py"
                result.case = None  # it holds activations
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write((html if form == "html" else sarif).render(_exports))


def _write_reproducer(folder: str, case: Case) -> None:
    """The script is the same for all. What came from the user's model is data beside it."""
    os.makedirs(folder, exist_ok=True)
    script = files(__package__).joinpath("reproduce.py").read_bytes()
    for name, content in (("reproduce.py", script), ("model.onnx", case.model)):
        with open(os.path.join(folder, name), "wb") as file:
            file.write(content)
    with open(os.path.join(folder, "case.pt"), "wb") as file:
        torch.save({"feeds": case.feeds, "expected": case.expected, "call": case.call}, file)
