"""Write docs/patches.md from the docstrings of the built-in patches. Usage: python scripts/patches_page.py"""

import re
from pathlib import Path

from autopatch.engine import catalog
from autopatch.engine.describe import Description, describe

PAGE = Path(__file__).resolve().parents[1] / "docs" / "patches.md"
HEADER = """# Patches

Every built-in patch, what it wraps and what it does. `autopatch explain NAME` also says why it exists, `-NAME` in
`AUTOPATCH` leaves it out, and `autopatch doctor --verbose` shows which apply on a machine.
`python scripts/patches_page.py` writes this page."""


def _as_markdown(text: str) -> str:
    """One line, with what Markdown would take for emphasis or HTML escaped outside code spans."""
    return re.sub(r"(`[^`]*`)|([*<]|__)", lambda match: match[1] or f"\\{match[2]}", " ".join(text.split()))


def _entry(names: list[Description]) -> str:
    """A patch has one name in each feature that includes it."""
    patch = names[0]
    title = ", ".join(f"`{each.name}`" for each in names)
    targets = ", ".join(f"`{target}`" for target in patch.targets or [patch.library])
    summary = patch.doc.partition("\n\n")[0]
    return f"- **{title}** ({targets}). {_as_markdown(summary)}"


def render() -> str:
    blocks = [HEADER]
    features = catalog.select(catalog.built_in_names()).features.values()
    owners = {}  # a patch that several features share is described once
    for feature in features:
        lender = catalog.find(feature.yields_to)[0].modules() if feature.yields_to else ()
        for patch in describe(feature):
            if patch.module in lender:
                continue
            owners.setdefault((patch.module, patch.name.partition(".")[2]), []).append(patch)
    for feature in features:
        prefix = f"{feature.name}."
        blocks += [f"## `{feature.name}`", f"{feature.summary}."]
        if feature.yields_to:
            blocks[-1] += f" `autopatch explain {feature.name}` also lists what it borrows from `{feature.yields_to}`."
        if any(each.name.startswith(prefix) for names in owners.values() for each in names[1:]):
            blocks[-1] += " Its shared patches are listed above."
        if entries := [_entry(names) for names in owners.values() if names[0].name.startswith(prefix)]:
            blocks.append("\n".join(entries))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
