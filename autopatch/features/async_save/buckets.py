"""fsspec, pyarrow and `petrel_client` reach a bucket through our storage layer, and not through `open` or `os`."""

from collections.abc import Callable
from typing import Any

from autopatch.engine.patch import patch
from autopatch.features.async_save import pending
from autopatch.storage.location import Location


@patch("autopatch.storage.objects:head", "autopatch.storage.download:first_block", "autopatch.storage.tree:entries")
def wait_to_fetch(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Wait for an object's write before any library reads, examines or lists it.

    Why: it would get the previous checkpoint.
    """
    if pending.writes:
        location: Location = args[0]
        pending.wait_regardless(pending.is_seen_by, location.url)
    return original(*args, **kwargs)


@patch("autopatch.storage.tree:remove_file", "autopatch.storage.tree:remove_tree")
def wait_to_delete_object(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Wait for the write before any library deletes an object.

    Why: it may be the previous checkpoint.
    """
    pending.wait_regardless(None)
    return original(*args, **kwargs)
