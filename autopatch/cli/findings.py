"""What `doctor` finds, and how it is shown."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple


class Finding(NamedTuple):
    section: str
    name: str
    level: str  # ok, note or problem
    detail: str


def problems_in(findings: Sequence[Finding]) -> list[Finding]:
    return [each for each in findings if each.level == "problem"]


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps({"ok": not problems_in(findings), "findings": [each._asdict() for each in findings]}, indent=2)


def as_text(findings: Sequence[Finding]) -> str:
    lines = []
    for section, group in groupby(findings, key=lambda each: each.section):
        rows = list(group)
        width = max(len(each.name) for each in rows)
        lines += [section.capitalize(), *(f"  {each.level:7}  {each.name:{width}}  {each.detail}" for each in rows), ""]
    # The list of patches is long, so the problems are said again where the reader ends up.
    lines += [f"Problem: {each.name}: {each.detail}" for each in problems_in(findings)] or ["No problem found."]
    return "\n".join(lines)
