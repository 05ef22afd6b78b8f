import os
import sys
from typing import Any

from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function
from autopatch.storage.location import locate

_METHOD = "cleanup" if sys.version_info >= (3, 12) else "close"


@patch(f"tempfile:_TemporaryFileCloser.{_METHOD}")
def delete_temporary_file(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Delete a remote `NamedTemporaryFile` when it is closed.

    Why: it keeps a copy of `os.unlink` from before the patch.
    """
    if locate(self.name):
        kwargs["unlink"] = os.unlink
    return original(self, *args, **kwargs)
