from typing import Any

from autopatch.compat.peft import LOADS_WEIGHTS_IN_A_HELPER
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface.hub import copy_of


@patch(
    "peft.utils.save_and_load:load_peft_weights",
    aliases=[f"{module}:load_peft_weights" for module in ("peft", "peft.utils", "peft.peft_model")],
    unless=LOADS_WEIGHTS_IN_A_HELPER.unmet,
)
def hub_adapter_weights(load: Function, /, model_id: Any, *args: Any, **kwargs: Any) -> Any:
    """Look for an adapter's weights in `AUTOPATCH_PETREL_HUB` first.

    Why: peft downloads them without transformers.
    """
    return load(copy_of(model_id, kwargs.get("revision")) or model_id, *args, **kwargs)
