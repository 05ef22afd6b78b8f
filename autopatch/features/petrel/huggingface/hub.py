"""`AUTOPATCH_PETREL_HUB`: a location that holds copies of the Hub's repositories."""

import os
import re
from typing import Any

from autopatch.base import log, settings, workspace
from autopatch.storage import fs
from autopatch.storage.errors import with_note
from autopatch.storage.location import Location, locate_bucket, locate_url

_VARIABLE = "AUTOPATCH_PETREL_HUB"
_REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
COMMIT = re.compile(r"[0-9a-f]{40}")

# The revision behind each name and commit that we have made up. Libraries ask for the commit, and then for its files.
revisions: dict[tuple[str, str], str | None] = {}
_missed: set[str] = set()


def root() -> Location | None:
    if not (text := settings.text(_VARIABLE)):
        return None
    location = locate_bucket(os.path.join(workspace.start_folder, text))
    if not location or not location.bucket:
        raise settings.SettingError(_VARIABLE, "a location such as s3://bucket/models")
    return location


def is_name(name: Any) -> bool:
    return isinstance(name, str) and bool(_REPOSITORY.fullmatch(name))


def copy_of(name: Any, revision: str | None = None, repo_type: str | None = None) -> str | None:
    """For a loader that takes a name or a path. The folder that holds this revision, or None to go on as usual."""
    name = os.fspath(name) if isinstance(name, os.PathLike) else name
    if (location := locate_url(name)) and location.is_web:
        folder = fs.lookup.as_web_folder(location)
    elif is_name(name) and settings.text(_VARIABLE) and not os.path.exists(name):
        folder = look_up(name, revision, repo_type)
    else:
        return None
    return folder.url if folder else None


def look_up(name: str, revision: str | None, repo_type: str | None) -> Location | None:
    """The folder that holds this revision of a model's repository. None if the library is to find it as usual."""
    if repo_type not in (None, "model") or settings.problems(root) or not (hub := root()):  # start-up named a bad value
        return None
    revision = revisions.get((name, str(revision)), revision)
    # A program that pins a revision must never be given another.
    pinned = name if revision in (None, "main") else f"{name}@{str(revision).replace('/', '--')}"
    folder = hub.child(pinned)
    try:
        if fs.lookup.is_folder(folder):
            return folder
    except OSError as cause:
        raise with_note(cause, f"so {pinned} could not be looked up in {_VARIABLE}") from None
    if not (name in _missed and COMMIT.fullmatch(revision or "")):  # after a miss, the Hub's commit is asked for
        log.warning(f"{pinned} is not in {hub.url} ({_VARIABLE}); trying the Hugging Face Hub")
    _missed.add(name)
    return None
