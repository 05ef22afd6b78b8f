from typing import Any

from transformers.models.auto import modeling_auto

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface.model_folder import reading_model

# Each has a copy of the method.
_AUTO_CLASSES = [f"{modeling_auto.__name__}:{name}" for name in vars(modeling_auto) if name.startswith("AutoModel")]


@patch(
    "transformers.models.auto.modeling_auto:AutoModel.from_pretrained",
    aliases=[f"{each}.from_pretrained" for each in _AUTO_CLASSES],
)
def list_auto_model_once(load: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Answer the questions that the Auto classes ask about a remote folder from one listing.

    Why: each would be a round trip.
    """
    with reading_model(args, kwargs):
        return load(*args, **kwargs)
