"""What loaders ask about a repository. `list_repo_files`, `repo_info` and `repo_exists` go through these too."""

import posixpath
from datetime import datetime, timezone
from typing import Any

from huggingface_hub import hf_api

from autopatch.compat.huggingface_hub import LISTS_TREES, resolves_no_revisions
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface.repository import Repository
from autopatch.storage import fs
from autopatch.storage.fs.listing import Item

# Each method also has a function, which was bound to an instance before the class could be patched.
_API = "huggingface_hub.hf_api"


def _named(args: tuple[Any, ...], kwargs: dict[str, Any], *names: str) -> dict[str, Any]:
    """The arguments of either form. `names` are those that may follow `repo_id` by position."""
    given = args[1:] if args and isinstance(args[0], hf_api.HfApi) else args
    return dict(zip(("repo_id", *names), given, strict=False)) | kwargs


def _repository(call: dict[str, Any]) -> Repository | None:
    return Repository.find(call.get("repo_id"), call)


def _described(path: str, item: Item) -> Any:
    if item.is_folder:
        return hf_api.RepoFolder(path=path, oid="")
    return hf_api.RepoFile(path=path, size=item.size, oid=item.etag)


@patch(f"{_API}:HfApi.model_info", f"{_API}:model_info")
def hub_model_info(ask: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Describe a repository in `AUTOPATCH_PETREL_HUB` by its name, its files and a commit.

    Why: diffusers asks the Hub which files a pipeline or a sharded model has.
    """
    if not (repository := _repository(_named(args, kwargs))):
        return ask(*args, **kwargs)
    files = repository.files()
    siblings = [{"rfilename": path, "size": item.size} for path, item in files.items()]
    required = {"private": False, "downloads": 0, "likes": 0, "tags": []}
    return hf_api.ModelInfo(id=repository.name, sha=repository.commit(files), siblings=siblings, **required)


@patch(f"{_API}:HfApi.file_exists", f"{_API}:file_exists")
def hub_file_exists(ask: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Ask `AUTOPATCH_PETREL_HUB` first whether a repository has a file.

    Why: the Hub's copy may have other files.
    """
    call = _named(args, kwargs, "filename")
    repository = _repository(call)
    return bool(repository.file(call["filename"])) if repository else ask(*args, **kwargs)


@patch(f"{_API}:HfApi.list_repo_tree", f"{_API}:list_repo_tree", unless=LISTS_TREES.unmet)
def hub_listing(ask: Function, /, *args: Any, **kwargs: Any) -> Any:
    """List a repository in `AUTOPATCH_PETREL_HUB`.

    Why: the Hub's copy may have other files.
    """
    call = _named(args, kwargs, "path_in_repo")
    if not (repository := _repository(call)):
        return ask(*args, **kwargs)
    inside = (call.get("path_in_repo") or "").strip("/")
    if inside and not fs.lookup.is_folder(repository.folder.child(inside)):
        raise repository.lacks(inside)
    return (_described(*entry) for entry in repository.entries(inside, recursive=call.get("recursive", False)))


@patch(f"{_API}:HfApi.get_paths_info", f"{_API}:get_paths_info", unless=LISTS_TREES.unmet)
def hub_paths(ask: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Describe chosen files of a repository in `AUTOPATCH_PETREL_HUB`.

    Why: `HfFileSystem` asks the Hub for their sizes.
    """
    call = _named(args, kwargs, "paths")
    if not (repository := _repository(call)):
        return ask(*args, **kwargs)
    wanted = set(map(posixpath.normpath, [call["paths"]] if isinstance(call["paths"], str) else call["paths"]))
    return [_described(path, item) for path, item in repository.entries() if path in wanted]


@patch(f"{_API}:HfApi.list_repo_commits", f"{_API}:list_repo_commits")
def hub_history(ask: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Give a repository in `AUTOPATCH_PETREL_HUB` a history of one commit.

    Why: `HfFileSystem` asks the Hub for the last one.
    """
    if not (repository := _repository(_named(args, kwargs))):
        return ask(*args, **kwargs)
    files = repository.files()
    time = datetime.fromtimestamp(max((item.mtime_ns for item in files.values()), default=0) / 1e9, timezone.utc)
    texts = {"title": repository.folder.url, "message": "", "formatted_title": None, "formatted_message": None}
    return [hf_api.GitCommitInfo(commit_id=repository.commit(files), authors=[], created_at=time, **texts)]


@patch(f"{_API}:HfApi.resolve_revision", f"{_API}:resolve_revision", unless=resolves_no_revisions)
def hub_commit(resolve: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Resolve the revision of a repository in `AUTOPATCH_PETREL_HUB`, and leave the Hub's cache alone.

    Why: offline it fails, and online it would note our commit in the cache, in place of the Hub's.
    """
    if not (repository := _repository(_named(args, kwargs))):
        return resolve(*args, **kwargs)
    initial = getattr(repository.revision, "initial", repository.revision)
    return hf_api.ResolvedRevision(resolved=repository.commit(repository.files()), initial=initial)
