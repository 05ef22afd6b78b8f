"""transformers, from 4.40."""

import inspect
import re
import sys
from functools import cache
from typing import Any

from autopatch.base.versions import Versions

CHECKS_DEVICE_MAPS_APART = Versions("transformers>=5")  # before, `from_pretrained` reads `device_map` itself

# Before, `from_pretrained` asks for one file at a time, and looks for the weights itself.
FINDS_FILES_TOGETHER = Versions("transformers>=4.50")

CHECKS_ATTENTION_AT_INIT = Versions("transformers>=4.54")  # before, a class method chooses it
PACKS_FOR_FLASH = Versions("transformers>=4.44")  # `position_ids` that start again mean another sequence
_VMAPS_MASKS = Versions("torch>=2.6")  # before, transformers leaves packing out of its masks
_MASKS_BY_POSITION = re.compile(r'create_\w*causal_mask\([^)]*position_ids=(?!None)|mask_kwargs = {[^}]*"position_ids"')

# These took their own reference to `cached_file`, perhaps before a feature was enabled.
_FINDERS_USERS = (
    *("utils", "utils.peft_utils", "configuration_utils", "generation.configuration_utils", "modeling_utils"),
    *("tokenization_utils_base", "processing_utils", "feature_extraction_utils", "image_processing_utils"),
    *("image_processing_base", "dynamic_module_utils", "models.auto.auto_factory", "models.auto.tokenization_auto"),
    "pipelines",
)


def file_finder() -> str:
    """The function through which every `from_pretrained` gets its files, as the target of a patch."""
    return f"transformers.utils.hub:{'cached_files' if FINDS_FILES_TOGETHER else 'cached_file'}"


def file_finder_copies() -> list[str]:
    return [] if FINDS_FILES_TOGETHER else [f"transformers.{module}:cached_file" for module in _FINDERS_USERS]


def resolves_no_revisions() -> str | None:
    if hasattr(sys.modules["transformers.utils.hub"], "resolve_revision"):
        return None
    return "this version of transformers does not resolve revisions"


def downloads_no_urls() -> str | None:
    if hasattr(sys.modules["transformers.utils.hub"], "is_remote_url"):
        return None
    return "this version of transformers downloads no addresses by itself"


def seeks_no_generate_on_the_hub() -> str | None:
    if hasattr(sys.modules["transformers.generation.utils"], "file_exists"):
        return None
    return "this version of transformers does not ask the Hub for a model's own generate"


def asks_no_xla_type() -> str | None:
    if hasattr(sys.modules["transformers.training_args"], "get_xla_device_type"):
        return None
    return "this version of transformers accepts fp16 on any device"


def leave_fp16_to_accelerate(arguments: Any) -> None:
    """Version 4 has a choice of backends. This old name of the default is one for which Trainer itself does nothing."""
    if getattr(arguments, "half_precision_backend", None) == "auto":
        arguments.half_precision_backend = "cuda_amp"


@cache
def masks_packed_sequences(kind: Any) -> bool:
    """Whether a class of model hands `position_ids` to the maker of its masks. They were taught that one by one."""
    try:
        source = inspect.getsource(kind.forward)
    except OSError:
        return False
    return bool(_VMAPS_MASKS and _MASKS_BY_POSITION.search(source))
