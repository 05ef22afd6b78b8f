"""`AUTOPATCH_PETREL_HUB`: a location that holds copies of the Hub's repositories."""

import os
import re
from typing import Any

from autopatch.base import log, settings
from autopatch.storage import fs
from autopatch.storage.errors import with_note
from autopatch.storage.location import Location, locate

_VARIABLE = "AUTOPATCH_PETREL_HUB"
_REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def root() -> Location | None:
    if not (text := settings.text(_VARIABLE)):
        return None
    location = locate(text)
    if not location or not location.bucket:
        raise settings.SettingError(_VARIABLE, "a location such as s3://bucket/models")
    return location


def copy_of(name: Any, revision: str | None = None, repo_type: str | None = None) -> str | None:
    """The folder that holds this revision of a model's repository. None if the library is to find it as usual."""
    name = os.fspath(name) if isinstance(name, os.PathLike) else name
    if not isinstance(name, str) or not _REPOSITORY.fullmatch(name) or repo_type not in (None, "model"):
        return None
    if settings.problems(root) or not (hub := root()) or os.path.exists(name):  # a bad value was named at start-up
        return None
    # A program that pins a revision must never be given another.
    if revision not in (None, "main"):
        name += "@" + str(revision).replace("/", "--")
    folder = hub.child(name)
    try:
        found = fs.tree.is_folder(folder)
    except OSError as cause:
        raise with_note(cause, f"so {name} could not be looked up in {_VARIABLE}") from None
    if not found:
        log.warning(f"{name} is not in {hub.url} ({_VARIABLE}); trying the Hugging Face Hub")
    return folder.url if found else None
