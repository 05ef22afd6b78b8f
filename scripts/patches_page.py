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
    for feature in catalog.select(catalog.built_in_names()).features.values():
        blocks += [f"## `{feature.name}`", f"{feature.summary}."]
        for patch in describe(feature):
            targets = ", ".join(f"`{target}`" for target in patch.targets or [patch.library])
            blocks += [f"### `{patch.name}`", f"Applies to {targets}.", _as_markdown(patch.doc)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
