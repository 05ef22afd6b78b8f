"""matplotlib saves with `open`, which needs no patch."""

import os
from pathlib import Path
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.location import locate_url


@patch("matplotlib.image:imread")
def matplotlib_imread(original: Function, /, fname: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `plt.imread` read remote images.

    Why: it refuses a string that looks like a URL.
    """
    location = locate_url(fname) if isinstance(fname, str) else None
    return original(Path(os.fsdecode(location.path)) if location else fname, *args, **kwargs)
