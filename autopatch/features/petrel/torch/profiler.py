from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.fs.staging import writable


@patch("torch.autograd.profiler:profile.export_chrome_trace")
def export_chrome_trace(original: Function, self: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Let the profiler write its trace into a bucket.

    Why: it opens the path in native code, and only logs a failure.
    """
    with writable(path) as local:
        return original(self, local, *args, **kwargs)
