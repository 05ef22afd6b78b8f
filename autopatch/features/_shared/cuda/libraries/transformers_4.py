"""`from_pretrained` in transformers 4."""

from typing import Any

from autopatch.compat.transformers import CHECKS_DEVICE_MAPS_APART
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.libraries.accelerate import translate_budgets, translate_map, translate_place


@patch("transformers.modeling_utils:PreTrainedModel.from_pretrained", unless=CHECKS_DEVICE_MAPS_APART.met)
def transformers_4_device_map(load: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate `device_map` and `max_memory` as they are passed.

    Why: transformers 4 hands an index straight to `Tensor.to`, and to accelerate as one of the machine's devices.
    """
    device_map = kwargs.get("device_map")
    if device_map is not None and not (type(device_map) is int and device_map < 0):  # transformers refuses that
        kwargs["device_map"] = translate_place(translate_map(device_map))
    if "max_memory" in kwargs:
        kwargs["max_memory"] = translate_budgets(kwargs["max_memory"])
    return load(*args, **kwargs)
