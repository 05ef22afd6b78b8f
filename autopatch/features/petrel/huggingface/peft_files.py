import os
from typing import Any

from autopatch.compat.peft import ASKS_THE_HUB_FOR_FILES
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface.hub import copy_of, is_name
from autopatch.storage.location import locate


@patch(
    "peft.utils.other:check_file_exists_on_hf_hub",
    aliases=[f"{module}:check_file_exists_on_hf_hub" for module in ("peft.auto", "peft.utils.save_and_load")],
    unless=ASKS_THE_HUB_FOR_FILES.unmet,
)
def hub_has_file(check: Function, /, repo_id: Any, filename: Any, **kwargs: Any) -> Any:
    """Let peft see the files of a repository in `AUTOPATCH_PETREL_HUB`.

    Why: it asks the Hub whether an adapter has a tokenizer, and whether a base model's vocabulary has grown.
    """
    is_remote = locate(repo_id) and (not is_name(repo_id) or os.path.isdir(repo_id))
    folder = repo_id if is_remote else copy_of(repo_id, kwargs.get("revision"), kwargs.get("repo_type"))
    return os.path.isfile(os.path.join(folder, filename)) if folder else check(repo_id, filename, **kwargs)
