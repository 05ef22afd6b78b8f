"""Show the result of a scan."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import get_args

from autopatch.cli.scan.command import BUCKET, SCRIPT
from autopatch.cli.scan.findings import Finding, Kind, Level
from autopatch.cli.scan.scanning import Result

_TITLES: dict[Kind, str] = {
    "import": "CUDA-only imports",
    "kernel": "Kernels",
    "comparison": "Comparisons with CUDA",
    "float64": "float64",
    "folder": "Hard-coded folders",
    "skipped": "Skipped",
}
_MAX_PLACES = 20  # under one heading; problems and skipped files are all shown


def as_json(result: Result) -> str:
    findings = [
        {name: value for name, value in each._asdict().items() if value is not None or name == "line"}
        for each in result.findings
    ]
    return json.dumps(result._asdict() | {"findings": findings}, indent=2)


def as_text(result: Result) -> str:
    lines = []
    for kind, title in _TITLES.items():
        if findings := [each for each in result.findings if each.kind == kind]:
            lines += [title, *_section(findings), ""]
    levels = Counter(each.level for each in result.findings if each.kind != "skipped")
    left_out = sum(each.kind == "skipped" for each in result.findings)
    counts = f"{_count(levels['problem'], 'problem')}, {_count(levels['note'], 'note')}, {left_out} skipped"
    lines.append(f"{_count(result.files, 'Python file')} in {result.folder}: {counts}.")
    blanks = [each for each in (BUCKET, SCRIPT) if each in result.command]
    lines.append(f"Try this in that folder{', with your own ' if blanks else ''}{' and '.join(blanks)}:")
    return "\n".join(map(_printable, [*lines, result.command]))


def _section(findings: list[Finding]) -> Iterator[str]:
    if findings[0].kind == "skipped":
        yield from (f"  {_place(each)}  {each.detail}" for each in findings)
        return
    findings = sorted(findings, key=lambda each: (get_args(Level).index(each.level), each.detail))
    for (level, detail), group in groupby(findings, key=lambda each: (each.level, each.detail)):
        rows = [f"    {place}  {', '.join(each.subject for each in here)}" for place, here in groupby(group, _place)]
        shown = rows if level == "problem" else rows[:_MAX_PLACES]
        yield f"  {level}: {detail}"
        yield from map(str.rstrip, shown)
        if len(rows) > len(shown):
            yield f"    and {len(rows) - len(shown):,} more, which --json lists"


def _place(finding: Finding) -> str:
    parts = finding.file, finding.cell and f"cell {finding.cell}", finding.line
    return ":".join(str(part) for part in parts if part)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _printable(line: str) -> str:
    """Names may hold control characters, undecodable bytes, and letters that the terminal's encoding lacks."""
    line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    return line.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
