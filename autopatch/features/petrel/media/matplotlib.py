"""matplotlib saves with `open`, which needs no patch."""

from pathlib import Path
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.native import locate_unless_url


@patch("matplotlib.image:imread")
def matplotlib_imread(original: Function, /, fname: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `plt.imread` read remote images.

    Why: it refuses a string that looks like a URL.
    """
    return original(Path(fname) if isinstance(fname, str) and locate_unless_url(fname) else fname, *args, **kwargs)
