"""The functions through which diffusers, timm, open_clip and most other libraries get a model's files."""

import os
import posixpath
from typing import Any

from autopatch.compat.huggingface_hub import caches_no_listings
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface.repository import Repository
from autopatch.storage.workers import for_each

_AT_ONCE = 8


@patch("huggingface_hub.file_download:hf_hub_download", aliases=["huggingface_hub.hub_mixin:hf_hub_download"])
def hub_file(download: Function, /, repo_id: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Take a repository's file from `AUTOPATCH_PETREL_HUB` first.

    Why: it would be downloaded from the Hub.
    """
    if not (repository := Repository.find(repo_id, kwargs)):
        return download(repo_id, filename, *args, **kwargs)
    return repository.download(posixpath.join(kwargs.get("subfolder") or "", filename), repository.with_place(kwargs))


@patch("huggingface_hub._snapshot_download:snapshot_download")
def hub_snapshot(download: Function, /, repo_id: Any, *args: Any, **kwargs: Any) -> Any:
    """Take a whole repository from `AUTOPATCH_PETREL_HUB` first.

    Why: it would be downloaded from the Hub.
    """
    from huggingface_hub.utils import filter_repo_objects

    if not (repository := Repository.find(repo_id, kwargs)):
        return download(repo_id, *args, **kwargs)
    options = repository.with_place(kwargs)
    if options.get("local_dir") is None and not kwargs.get("dry_run"):
        return repository.folder.url
    patterns = {name: kwargs.get(name) for name in ("allow_patterns", "ignore_patterns")}
    names = filter_repo_objects(repository.files(), **patterns)
    if kwargs.get("dry_run"):
        return [repository.download(name, options) for name in names]
    folder = repository.place_of("", options["local_dir"])
    os.makedirs(folder, exist_ok=True)
    for_each(lambda name: repository.download(name, options), names, _AT_ONCE)
    return folder


@patch("huggingface_hub.file_download:try_to_load_from_cache")
def hub_cached_file(
    find: Function, /, repo_id: Any, filename: Any, cache_dir: Any = None, revision: Any = None, repo_type: Any = None
) -> Any:
    """Count the files in `AUTOPATCH_PETREL_HUB` as cached.

    Why: the Hub's cache may hold another version.
    """
    from huggingface_hub.file_download import _CACHED_NO_EXIST

    if not (repository := Repository.find(repo_id, {"revision": revision, "repo_type": repo_type})):
        return find(repo_id, filename, cache_dir, revision, repo_type)
    if not repository.file(filename):
        return _CACHED_NO_EXIST
    return repository.download(filename, repository.with_place({"cache_dir": cache_dir}))


@patch("huggingface_hub._snapshot_download:get_cached_repo_tree", unless=caches_no_listings)
def hub_cached_listing(find: Function, /, repo_id: Any, **kwargs: Any) -> Any:
    """Count the listing of a repository in `AUTOPATCH_PETREL_HUB` as cached.

    Why: with `local_files_only=True`, diffusers chooses a pipeline's files from it.
    """
    from huggingface_hub.hf_api import RepoFile

    if not (repository := Repository.find(repo_id, kwargs)):
        return find(repo_id, **kwargs)
    return [RepoFile(path=path, size=item.size, oid=item.etag) for path, item in repository.files().items()]
