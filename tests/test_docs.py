import re
from pathlib import Path

import pytest

from scripts import patches_page

ROOT = Path(__file__).resolve().parents[1]
DOCS = sorted(ROOT.glob("docs/*.md"))


def test_the_page_of_patches_is_current():
    assert patches_page.PAGE.read_text(encoding="utf-8") == patches_page.render(), "run scripts/patches_page.py"


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *DOCS], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_files_that_the_architecture_names_exist():
    files = [
        f"/{path.relative_to(ROOT)}"
        for folder in ("autopatch", "scripts", "tests")
        for path in (ROOT / folder).rglob("*.py")
    ]
    named = re.findall(r"`([a-z_/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert named and [name for name in named if not any(f"/{name}" in file for file in files)] == []
