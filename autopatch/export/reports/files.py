"""Write the report, which covers every export of this process, and a reproducer for each mismatch."""

import os
import re
import threading
from dataclasses import dataclass
from importlib.resources import files

import torch

from autopatch.export.checks.results import Case, Result


@dataclass
class Checked:
    title: str
    results: list[Result]
    reproducers: dict[int, str]  # by the result's index; relative to the report


_exports: list[Checked] = []
_lock = threading.Lock()


def write(path: str, form: str, title: str, results: list[Result]) -> None:
    from autopatch.export.reports import html, sarif

    folder, name = os.path.split(path)
    with _lock:
        _exports.append(checked := Checked(title, results, {}))
        os.makedirs(folder or ".", exist_ok=True)
        for index, result in enumerate(results):
            if result.case:
                label = re.sub(r"[^A-Za-z0-9]+", "-", result.place.operator)[:60]
                own = f"{os.path.splitext(name)[0]}-reproducers/{len(_exports)}-{index}-{label}"
                _write_reproducer(os.path.join(folder, own), result.case)
                checked.reproducers[index] = f"{own}/reproduce.py"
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
