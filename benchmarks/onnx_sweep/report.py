"""Write the sweep's figures, and the lists of what onnx-fix does and leaves, into docs/onnx-fix.md."""

import ast
import inspect
import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from autopatch.export.fixes import table, translations
from benchmarks.onnx_sweep import accepted
from benchmarks.onnx_sweep.edges import PLAIN
from benchmarks.onnx_sweep.judging import LOUD, REFUSED, RIGHT, UNCHECKED, WRONG

PAGE = Path(__file__).resolve().parents[2] / "docs" / "onnx-fix.md"


def _is_wrong_when_plain(verdict):
    return any(each.trigger == PLAIN for each in verdict.mismatches)


_COUNTED = [
    ("Tried", lambda each: True),
    ("Right in stock", lambda each: each.stock.status == RIGHT),
    ("Right with onnx-fix", lambda each: each.fixed.status == RIGHT),
    ("**Silently wrong in stock**", lambda each: each.stock.status == WRONG),
    ("… even without edge values", lambda each: _is_wrong_when_plain(each.stock)),
    ("**Silently wrong with onnx-fix**", lambda each: each.fixed.status == WRONG),
    ("… even without edge values", lambda each: _is_wrong_when_plain(each.fixed)),
    ("… and not accepted", accepted.others),
    ("Refused by onnx-fix", lambda each: each.fixed.status == REFUSED),
    ("Loud failure in stock", lambda each: each.stock.status == LOUD),
    ("Loud failure with onnx-fix", lambda each: each.fixed.status == LOUD),
    ("… that stock gets right", lambda each: each.is_broken_by_fix),
    ("Not checked, because the check broke", lambda each: UNCHECKED in (each.stock.status, each.fixed.status)),
]


def _table(header, rows):
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _names(names):
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def counts(outcomes):
    dtypes = [dtype for dtype, _ in Counter(each.dtype for each in outcomes).most_common()]
    rows = []
    for label, is_counted in _COUNTED:
        found = list(filter(is_counted, outcomes))
        by_dtype = (sum(each.dtype == dtype for each in found) for dtype in dtypes)
        rows.append([label, *(f"{n:,}" for n in (len({each.operator for each in found}), len(found), *by_dtype))])
    return _table(["", "Operators", "Samples", *dtypes], rows)


def _fixes():
    operators = {}
    for (operator, is_complex), translation in table.FIXES.items():
        name = operator.__name__.partition(".")[0]
        operators.setdefault((inspect.getdoc(translation).splitlines()[0], is_complex), []).append(name)
    rows = [(_names(names) + " (complex)" * is_complex, fault) for (fault, is_complex), names in operators.items()]
    return _table(["Operators", "What stock gets wrong"], sorted(rows, key=lambda row: row[0].lstrip("`_")))


def _refusals():
    def text(node):
        if isinstance(node, ast.JoinedStr):
            return "".join(map(text, node.values))
        return node.value if isinstance(node, ast.Constant) else "…"

    files = sorted(Path(translations.__file__).parent.glob("*.py"))
    calls = (node for file in files for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call))
    rows = (tuple(map(text, call.args)) for call in calls if ast.unparse(call.func) == "refuse")
    return _table(["Refused", "Instead"], dict.fromkeys(rows))


def _accepted(outcomes):
    rows = []
    for entry in accepted.ACCEPTED:
        samples = sum(any(map(entry.covers, each.fixed.mismatches)) for each in outcomes)
        rows.append([_names(entry.operators.split()), entry.when, entry.reason, str(samples) if entry.triggers else ""])
    return _table(["Operators", "What differs", "Why it stays", "Samples"], rows)


def write(outcomes, seconds):
    versions = ", ".join(f"{name} {version(name).partition('+')[0]}" for name in ("torch", "onnxscript", "onnxruntime"))
    sections = {
        "figures": f"{counts(outcomes)}\n\nWith {versions}, in {seconds / 60:.0f} minutes of CPU.",
        "fixes": _fixes(),
        "refusals": _refusals(),
        "accepted": _accepted(outcomes),
    }
    page = PAGE.read_text()
    for name, text in sections.items():
        before, _, after = re.split(f"(?<=<!-- {name} -->)(.*)(?=<!-- end of {name} -->)", page, flags=re.DOTALL)
        page = f"{before}\n\n{text}\n\n{after}"
    PAGE.write_text(page)
