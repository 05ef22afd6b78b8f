"""Who asks for a model's file. A loader only reads it, but a program may edit, move or delete its download."""

import re
import sys
from types import FrameType

_LOADERS = re.compile(
    r"(diffusers|huggingface_hub\.hub_mixin|open_clip|peft|sentence_transformers|timm|transformers)(\.|$)"
)
_BETWEEN = re.compile(r"(autopatch|contextlib|huggingface_hub|torch|wrapt)(\.|$)")  # decorators and patches
_RETURNS_A_PATH = re.compile(r"download|cached|get_file|_path$")


def is_a_loader() -> bool:
    """Whether the program's own call was to a function that loads a model, and keeps the paths to itself."""
    called = None
    frame: FrameType | None = sys._getframe()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if _LOADERS.match(module):
            called = frame.f_code.co_name
        elif not _BETWEEN.match(module):
            break
        frame = frame.f_back
    return called is not None and not _RETURNS_A_PATH.search(called)
