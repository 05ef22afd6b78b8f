from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface.hub import copy_of


@patch("peft.config:PeftConfigMixin.from_pretrained")
def hub_adapter_config(
    load: Function, cls: Any, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any
) -> Any:
    """Look for an adapter's configuration in `AUTOPATCH_PETREL_HUB` first.

    Why: peft downloads it without transformers.
    """
    folder = copy_of(pretrained_model_name_or_path, kwargs.get("revision"))
    return load(cls, folder or pretrained_model_name_or_path, *args, **kwargs)


@patch("peft.config:PeftConfigMixin._get_peft_type")
def hub_adapter_type(read: Function, cls: Any, /, model_id: Any, **kwargs: Any) -> Any:
    """Look for an adapter's type in `AUTOPATCH_PETREL_HUB` first.

    Why: peft downloads the configuration a second time for it.
    """
    return read(cls, copy_of(model_id, kwargs.get("revision")) or model_id, **kwargs)
