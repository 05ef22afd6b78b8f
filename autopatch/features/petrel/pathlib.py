from typing import Any

from autopatch.engine.patch import patch
from autopatch.features.petrel import searches
from autopatch.features.petrel.paths import Function
from autopatch.storage.location import locate


@patch("pathlib:Path.glob", "pathlib:Path.rglob", aliases=["pathlib:Path.walk"])
def path_glob(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Raise when a bucket cannot be reached.

    Why: these take an error for "no match", and a run that finds no checkpoint starts afresh.
    """
    results = original(self, *args, **kwargs)
    handles_errors = kwargs.get("on_error") or any(map(callable, args))
    return searches.strictly(results) if locate(self) and not handles_errors else results
