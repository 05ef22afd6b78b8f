"""What `doctor` finds, and how it is shown."""

import json
from collections import Counter
from itertools import groupby
from textwrap import shorten
from typing import NamedTuple

_ADVICE = {  # by the section of a problem
    "installation": "install autopatch into this Python with plain `pip install`, or use `autopatch run`",
    "requirements": "`pip install` both packages in one command, so that pip finds versions that fit",
    "settings": "correct or unset the variable; `autopatch list` shows the features",
    "libraries": "repair what the error names, so that Python can import the library",
    "patches": "install a supported version of the library, or add -FEATURE or -PATCH to AUTOPATCH",
    "abilities": "install the version that is named, or take the feature out of AUTOPATCH",
    "storage": "correct the location, setting, policy or package named above; keys are in petreloss.conf or variables",
    "device": "check torch_npu, CANN and the driver, or avoid the operation; for no answer, raise --timeout",
}


class Finding(NamedTuple):
    section: str
    name: str
    level: str  # ok, note or problem
    detail: str


def problems_in(findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if each.level == "problem"]


def as_json(findings: list[Finding]) -> str:
    return json.dumps({"ok": not problems_in(findings), "findings": [each._asdict() for each in findings]}, indent=2)


def as_list(findings: list[Finding]) -> str:
    lines = []
    for section, group in groupby(findings, key=lambda each: each.section):
        rows = list(group)
        width = max(len(each.name) for each in rows)
        lines += [section.capitalize(), *(f"  {each.level:7}  {each.name:{width}}  {each.detail}" for each in rows), ""]
    # The list of patches is long, so the problems are said again where the reader ends up.
    lines += [f"Problem: {each.name}: {each.detail}" for each in problems_in(findings)] or ["No problem found."]
    return "\n".join(lines)


def as_summary(findings: list[Finding]) -> str:
    """Every problem in full, once for each cause, and every lost ability. The rest is cut to fit a screen."""
    lines, problems = [], problems_in(findings)
    for section, group in groupby(problems, key=lambda each: each.section):
        names_by_cause: dict[str, list[str]] = {}
        for each in group:
            names_by_cause.setdefault(each.detail.removeprefix(f"{each.name} "), []).append(each.name)
        lines += [f"Problem: {_name_some(names)}: {cause}" for cause, names in names_by_cause.items()]
        lines += [f"  To do: {_ADVICE[section]}", ""]
    # A skipped patch also warns at import, in the words that its problem has.
    reasons = tuple(each.detail.partition(": ")[2] or each.detail for each in problems)
    notes = [each for each in findings if each.level == "note"]
    lost = [each for each in notes if each.section in ("abilities", "storage")]
    lines += [f"Limit: {_named(each)}" for each in lost]
    notes = [each for each in notes if each not in lost and not each.detail.endswith(reasons)]
    lines += [shorten(f"Note: {_named(each)}", 230) for each in notes[:3]]
    lines += [f"Note: and {len(notes) - 3} more"] if len(notes) > 3 else []
    for section, group in groupby((each for each in findings if each.level == "ok"), key=lambda each: each.section):
        lines.append(f"{section.capitalize():12}  {_digest(*group)}")
    return "\n".join([*lines, "", "--verbose lists every finding.", *([] if problems else ["No problem found."])])


def _named(finding: Finding) -> str:
    """With the name in front, unless the detail starts with it."""
    return finding.detail if finding.detail.startswith(f"{finding.name} ") else f"{finding.name}: {finding.detail}"


def _digest(first: Finding, *others: Finding) -> str:
    if first.section == "patches":
        states = [each.detail.partition(":")[0] for each in (first, *others)]
    elif first.section == "libraries":
        states = ["not installed" if "not installed" in each.detail else "installed" for each in (first, *others)]
    else:
        also = f"; also ok: {_name_some([each.name for each in others], 11)}" if others else ""
        return shorten(f"{first.name}: {first.detail}", 200) + also
    return ", ".join(f"{count} {state}" for state, count in Counter(states).most_common())


def _name_some(names: list[str], most: int = 5) -> str:
    """The last ones, because a location's checks follow the clusters."""
    return ", ".join(names[-most:]) + (f" and {len(names) - most} more" if len(names) > most else "")
