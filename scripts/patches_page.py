"""Write docs/patches.md from the docstrings of the built-in patches. Usage: python scripts/patches_page.py"""

import re
from pathlib import Path

from autopatch.engine import catalog
from autopatch.engine.describe import describe

PAGE = Path(__file__).resolve().parents[1] / "docs" / "patches.md"
HEADER = """# Patches

Every built-in patch, and why it exists. `-NAME` in `AUTOPATCH` leaves one out, and `autopatch doctor` shows which
apply on a machine. This page is generated from the docstrings by `python scripts/patches_page.py`."""


def _as_markdown(doc: str) -> str:
    """Escape what Markdown would take for emphasis or HTML, outside code spans."""
    return re.sub(r"(`[^`]*`)|([*<]|__)", lambda match: match[1] or f"\\{match[2]}", doc)


def render() -> str:
    blocks = [HEADER]
    features = catalog.select(catalog.built_in_names()).features.values()
    owners = {}  # a patch that several features share is described once
    for feature in features:
        for patch in describe(feature):
            owners.setdefault((patch.module, patch.name.partition(".")[2]), []).append(patch)
    for feature in features:
        blocks += [f"## `{feature.name}`", f"{feature.summary}."]
        if any(each.name.startswith(f"{feature.name}.") for shared in owners.values() for each in shared[1:]):
            blocks[-1] += " The patches that it shares with a feature above are described there."
        for patch, *others in owners.values():
            if patch.name.startswith(f"{feature.name}."):
                targets = ", ".join(f"`{target}`" for target in patch.targets or [patch.library])
                also = "".join(f" Also `{each.name}`." for each in others)
                blocks += [f"### `{patch.name}`", f"Applies to {targets}.{also}", _as_markdown(patch.doc)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
