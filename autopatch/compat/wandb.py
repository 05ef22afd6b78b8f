"""How the versions of wandb differ."""

import sys
from typing import Any


def folder_maker() -> str:
    """The method that makes a run's folders from its final settings, as the target of a patch."""
    starter = getattr(sys.modules.get("wandb.sdk.wandb_init"), "_WandbInit", None)
    method = "_log_setup" if hasattr(starter, "_log_setup") else "setup_run_log_directory"
    return f"wandb.sdk.wandb_init:_WandbInit.{method}"


def tries_no_root() -> str | None:
    if hasattr(sys.modules["wandb.sdk.wandb_init"], "try_create_root_dir"):
        return None
    return "this version of wandb does not replace a folder that it cannot make"


def set_root(settings: Any, folder: str) -> None:
    """Before they were a pydantic model, each setting was changed only by a source that ranked higher."""
    if sources := getattr(sys.modules["wandb.sdk.wandb_settings"], "Source", None):
        settings.update(root_dir=folder, source=max(sources))
    else:
        settings.root_dir = folder
