import errno
from typing import Any

from autopatch import storage
from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function
from autopatch.storage.errors import error
from autopatch.storage.location import locate


@patch("transformers.utils.hub:cached_files", requires="transformers>=4.50")
def missing_model(find: Function, /, path_or_repo_id: Any, *args: Any, **kwargs: Any) -> Any:
    """Say so when `from_pretrained` is given a location that does not exist.

    Why: transformers takes it for a name on the Hub, and complains about its form.
    """
    if (location := locate(path_or_repo_id)) and not (
        storage.tree.is_folder(location) or storage.tree.is_file(location)
    ):
        raise error(errno.ENOENT, location)
    return find(path_or_repo_id, *args, **kwargs)
