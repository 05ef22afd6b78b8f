"""Pillow opens images with `open`, so they need no patch."""

from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.fs.staging import readable


@patch("PIL._imagingft:getfont")
def pillow_font(original: Function, filename: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let `ImageFont.truetype` read remote fonts.

    Why: FreeType opens the path in native code.
    """
    with readable(filename) as path:
        return original(path, *args, **kwargs)
