import filecmp
from typing import Any

from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function
from autopatch.storage.location import locate


@patch("filecmp:cmp")
def compare_files(original: Function, /, f1: Any, f2: Any, *args: Any, **kwargs: Any) -> Any:
    """Always compare the bytes of remote files.

    Why: it trusts equal sizes and times, but the time of an object from another tool counts whole seconds.
    """
    if not (locate(f1) or locate(f2)):
        return original(f1, f2, *args, **kwargs)
    filecmp.clear_cache()
    return original(f1, f2, shallow=False)
