"""`from_pretrained`."""

from typing import Any

from autopatch.compat.transformers import CHECKS_DEVICE_MAPS_APART
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.libraries.accelerate import translate_budgets, translate_map

_MODULE = "transformers.integrations.accelerate"


@patch(
    f"{_MODULE}:check_and_set_device_map",
    aliases=["transformers.modeling_utils:check_and_set_device_map"],
    unless=CHECKS_DEVICE_MAPS_APART.unmet,
)
def transformers_device_map(to_dict: Function, /, device_map: Any) -> Any:
    """Translate `device_map`, be it a name, an index, a device or a dict.

    Why: transformers reserves memory on each device through the module of its type.
    """
    return translate_map(to_dict(device_map))


@patch(f"{_MODULE}:get_max_memory", unless=CHECKS_DEVICE_MAPS_APART.unmet)
def transformers_max_memory(get_max_memory: Function, /, max_memory: Any = None) -> Any:
    """On the CPU, count the GPUs' share of `max_memory` as the CPU's.

    Why: transformers holds accelerate's answer to the limits that it was given.
    """
    return get_max_memory(translate_budgets(max_memory))
