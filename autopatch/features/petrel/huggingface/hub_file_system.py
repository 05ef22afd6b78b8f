"""`HfFileSystem`, whose listings come from the bucket through `hub_api`. Its bytes must come from there too."""

import os
import shutil
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface.repository import Repository

_FILE_SYSTEM = "huggingface_hub.hf_file_system:HfFileSystem"


def _find(file_system: Any, path: Any, revision: Any) -> str | None:
    resolved = file_system.resolve_path(path, revision=revision)
    repository = Repository.find(getattr(resolved, "repo_id", None), vars(resolved))
    return repository.place_of(resolved.path_in_repo, None) if repository else None


@patch(f"{_FILE_SYSTEM}._open")
def hub_open(original: Function, self: Any, /, path: Any, mode: Any = "rb", *args: Any, **kwargs: Any) -> Any:
    """Read `hf://` files from `AUTOPATCH_PETREL_HUB` first.

    Why: they would be read from the Hub.
    """
    found = mode == "rb" and _find(self, path, kwargs.get("revision"))
    return open(found, "rb") if found else original(self, path, mode, *args, **kwargs)


@patch(f"{_FILE_SYSTEM}.get_file")
def hub_get_file(original: Function, self: Any, /, rpath: Any, lpath: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Copy `hf://` files from `AUTOPATCH_PETREL_HUB` first.

    Why: they would be downloaded from the Hub.
    """
    found = _find(self, rpath, kwargs.get("revision"))
    if not found or os.path.isdir(found):
        return original(self, rpath, lpath, *args, **kwargs)
    if not isinstance(lpath, str | os.PathLike):
        with open(found, "rb") as source:
            return shutil.copyfileobj(source, kwargs.get("outfile") or lpath)
    os.makedirs(os.path.dirname(os.path.abspath(lpath)), exist_ok=True)
    shutil.copyfile(found, lpath)
    return None
