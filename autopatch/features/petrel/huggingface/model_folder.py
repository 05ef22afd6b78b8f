"""`from_pretrained` asks some thirty questions about a folder, one after another."""

import contextlib
import re
from typing import Any

from autopatch.storage import fs
from autopatch.storage.location import locate

_LIKELY = re.compile(r"(generation_)?config\.json|.*\.index\.json|model(-\d+-of-\d+)?\.safetensors")


def reading_model(args: tuple[Any, ...], kwargs: dict[str, Any]) -> contextlib.AbstractContextManager[None]:
    """Is given the arguments of a `from_pretrained`, the class first."""
    folder = locate(args[1] if len(args) > 1 else kwargs.get("pretrained_model_name_or_path"))
    return fs.prefetch.reading(folder, _LIKELY) if folder else contextlib.nullcontext()
