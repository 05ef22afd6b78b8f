"""List a repository's files."""

import os
from typing import NamedTuple

from autopatch.cli.scan.findings import Finding, skipped

_NOT_ITS_OWN = ("__pycache__", "node_modules")
_ENVIRONMENT_FOLDERS = ("site-packages", "dist-packages")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class Listing(NamedTuple):
    python: list[str]  # scripts, modules and notebooks
    cuda: list[str]
    skipped: list[Finding]


def list_files(root: str) -> Listing:
    """Paths are relative to `root`. Links to folders are not followed, so there are no loops."""
    listing = Listing([], [], [])
    pending = [""]  # os.walk recurses before Python 3.12, and so fails on a deep tree
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(os.path.join(root, folder)) as found:
                entries = list(found)
        except OSError as error:
            listing.skipped.append(skipped(folder, f"cannot be read: {error.strerror}"))
            continue
        if folder and _is_environment(folder, entries):
            listing.skipped.append(skipped(folder, "a Python environment"))
            continue
        for entry in entries:
            path = os.path.join(folder, entry.name)
            if entry.name.startswith(".") or entry.name in _NOT_ITS_OWN:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(path)
            elif entry.is_symlink() and os.path.isdir(entry):
                listing.skipped.append(skipped(path, "a link to a folder"))
            elif entry.name.endswith((".py", ".ipynb")):
                listing.python.append(path)
            elif entry.name.endswith((".cu", ".cuh")):
                listing.cuda.append(path)
    listing.python.sort()
    return listing


def _is_environment(folder: str, entries: list[os.DirEntry[str]]) -> bool:
    if os.path.basename(folder) in _ENVIRONMENT_FOLDERS:
        return True
    # After `python -m venv .` a project and its environment share a folder.
    names = [entry.name for entry in entries]
    return any(name in _ENVIRONMENT_MARKS for name in names) and not any(name.endswith(".py") for name in names)
