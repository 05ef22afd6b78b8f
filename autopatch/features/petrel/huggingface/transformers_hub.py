"""The Auto classes, configs and pipelines keep the name and only their files are redirected, so they save the name."""

import errno
import os
from typing import Any

from autopatch.compat.transformers import (
    FINDS_FILES_TOGETHER,
    file_finder,
    file_finder_copies,
    resolves_no_revisions,
    seeks_no_generate_on_the_hub,
)
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface import callers
from autopatch.features.petrel.huggingface.hub import copy_of, is_name
from autopatch.features.petrel.huggingface.repository import Repository
from autopatch.storage import fs
from autopatch.storage.errors import error
from autopatch.storage.location import locate, remote_cwd


@patch(file_finder(), aliases=file_finder_copies())
def hub_files(find: Function, /, path_or_repo_id: Any, *args: Any, **kwargs: Any) -> Any:
    """Look for a repository's files in `AUTOPATCH_PETREL_HUB` first.

    Why: every `from_pretrained` finds its configuration through this function.
    """
    folder = copy_of(path_or_repo_id, kwargs.get("revision"), kwargs.get("repo_type"))
    found = find(folder or path_or_repo_id, *args, **kwargs)
    if not (folder and found) or callers.is_a_loader() or not (repository := Repository.find(path_or_repo_id, kwargs)):
        return found
    options = repository.with_place(kwargs)

    def copy(path: str | None) -> Any:
        return path and repository.download(os.path.relpath(path, folder), options)

    return list(map(copy, found)) if isinstance(found, list) else copy(found)


@patch("transformers.utils.hub:has_file")
def hub_probe(
    check: Function, /, path_or_repo: Any, filename: Any, revision: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Ask `AUTOPATCH_PETREL_HUB` first whether a repository has a file.

    Why: transformers asks the Hub before it loads optional files, such as a model's own `generate`.
    """
    folder = copy_of(path_or_repo, revision, kwargs.get("repo_type"))
    return check(folder or path_or_repo, filename, revision, *args, **kwargs)


@patch("transformers.generation.utils:file_exists", unless=seeks_no_generate_on_the_hub)
def hub_generate(check: Function, /, repo_id: Any, filename: Any, **kwargs: Any) -> Any:
    """Ask `AUTOPATCH_PETREL_HUB` first whether a model has a `generate` of its own.

    Why: transformers asks the Hub each time that it has loaded a model.
    """
    folder = copy_of(repo_id, kwargs.get("revision"))
    return os.path.isfile(os.path.join(folder, filename)) if folder else check(repo_id, filename, **kwargs)


@patch("transformers.utils.hub:resolve_revision", unless=resolves_no_revisions)
def hub_revision(resolve: Function, /, path_or_repo_id: Any, revision: Any = None, **kwargs: Any) -> Any:
    """Leave the revision as it is for a repository in `AUTOPATCH_PETREL_HUB`.

    Why: transformers would ask the Hub for its commit.
    """
    return resolve(copy_of(path_or_repo_id, revision, kwargs.get("repo_type")) or path_or_repo_id, revision, **kwargs)


@patch("transformers.modeling_utils:_get_resolved_checkpoint_files", unless=FINDS_FILES_TOGETHER.unmet)
def hub_weights(find: Function, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Look for a model's weights in `AUTOPATCH_PETREL_HUB` first.

    Why: given a name, transformers asks the Hub which formats it has, and to convert them.
    """
    revision = (kwargs.get("download_kwargs") or kwargs).get("revision")
    return find(copy_of(pretrained_model_name_or_path, revision) or pretrained_model_name_or_path, *args, **kwargs)


@patch("transformers.modeling_utils:auto_conversion", unless=FINDS_FILES_TOGETHER.met)
def hub_conversion(convert: Function, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Look no further for the safetensors of a model in `AUTOPATCH_PETREL_HUB` that has none.

    Why: transformers would ask the Hub to convert its own copy, and might load that.
    """
    if copy_of(pretrained_model_name_or_path, revision := kwargs.get("revision")):
        return None, revision, False
    return convert(pretrained_model_name_or_path, *args, **kwargs)


@patch("transformers.tokenization_utils_base:PreTrainedTokenizerBase.from_pretrained")
def hub_tokenizer(load: Function, cls: Any, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Load a tokenizer from `AUTOPATCH_PETREL_HUB` first, and keep its name.

    Why: given a name, transformers asks the Hub for the list of files and chat templates.
    """
    if not (folder := copy_of(pretrained_model_name_or_path, kwargs.get("revision"))):
        return load(cls, pretrained_model_name_or_path, *args, **kwargs)
    tokenizer = load(cls, folder, *args, **kwargs)
    if getattr(tokenizer, "name_or_path", None) == folder:
        tokenizer.name_or_path = tokenizer.init_kwargs["name_or_path"] = str(pretrained_model_name_or_path)
    return tokenizer


@patch("transformers.processing_utils:ProcessorMixin.get_processor_dict")
def hub_processor(read: Function, cls: Any, /, pretrained_model_name_or_path: Any, **kwargs: Any) -> Any:
    """Read a processor's settings from `AUTOPATCH_PETREL_HUB` first.

    Why: given a name, transformers asks the Hub for the list of chat templates.
    """
    folder = copy_of(pretrained_model_name_or_path, kwargs.get("revision"))
    return read(cls, folder or pretrained_model_name_or_path, **kwargs)


@patch("transformers.dynamic_module_utils:get_cached_module_file")
def hub_code(find: Function, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Take the code that `trust_remote_code=True` allows from `AUTOPATCH_PETREL_HUB` first.

    Why: given a name, transformers files the code under a commit of the Hub.
    """
    folder = copy_of(pretrained_model_name_or_path, kwargs.get("revision"), kwargs.get("repo_type"))
    return find(folder or pretrained_model_name_or_path, *args, **kwargs)


@patch(file_finder(), aliases=file_finder_copies())
def missing_model(find: Function, /, path_or_repo_id: Any, *args: Any, **kwargs: Any) -> Any:
    """Say so when `from_pretrained` is given a location that does not exist.

    Why: transformers takes it for a name on the Hub, and complains about its form.
    """
    location = None if is_name(path_or_repo_id) and remote_cwd else locate(path_or_repo_id)
    if location and not (fs.lookup.is_folder(location) or fs.lookup.is_file(location)):
        raise error(errno.ENOENT, location)
    return find(path_or_repo_id, *args, **kwargs)
