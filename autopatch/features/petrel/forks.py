import contextlib
import threading
from typing import Any

from autopatch import storage
from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function

# All that the first use of a bucket imports. `socket` needs the codec for its first address.
_IMPORTED_LATE = (*(f"{storage.__name__}.{name}" for name in storage.__all__), "encodings.idna", "platformdirs", "tqdm")


@patch("os:fork", "os:forkpty")
def import_before_fork(original: Function, /) -> Any:
    """Import what a bucket needs before a process with several threads forks.

    Why: a child forked while another thread was importing it would wait for that import for ever.
    """
    if threading.active_count() > 1:
        for name in _IMPORTED_LATE:
            with contextlib.suppress(ImportError):  # whoever uses a bucket will be told
                __import__(name)
    return original()
