from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.location import served


@patch("pip._internal.index.sources:build_source", aliases=["pip._internal.index.collector:build_source"])
def pip_pages(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Leave an index or a `--find-links` page to pip.

    Why: it takes whatever exists for a local file, and would then use neither its credentials nor the page's links.
    """
    before, served.web = served.web, False  # for the whole process, which is pip's own
    try:
        return original(*args, **kwargs)
    finally:
        served.web = before
