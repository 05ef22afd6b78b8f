import contextlib
import threading
from functools import cache
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage import fs, writes
from autopatch.storage.schemes import SCHEMES, WEB_STORE

# All that the first use of a bucket imports. `socket` needs the codec for its first address.
_IMPORTED_LATE = (
    *(f"{package.__name__}.{name}" for package in (fs, writes) for name in package.__all__),
    *(scheme.module for scheme in SCHEMES.values()),
    WEB_STORE,
    *("autopatch.storage.configuration.serving", f"{writes.__name__}.recovery"),
    *("encodings.idna", "platformdirs", "tqdm"),
)


@patch("os:fork", "os:forkpty")
def prepare_to_fork(original: Function, /) -> Any:
    """Set up what a bucket needs before a process with several threads forks.

    Why: a child forked while another thread was doing so would wait for its import, or for OpenSSL, for ever.
    """
    if threading.active_count() > 1:
        with contextlib.suppress(ImportError, OSError):  # whoever uses a bucket will be told
            _set_up()
    return original()


@cache
def _set_up() -> None:
    """A lock of our own around this work could deadlock with those that `fork` takes, such as logging's."""
    import ssl

    for name in _IMPORTED_LATE:
        __import__(name)
    ssl.create_default_context()  # the first one loads OpenSSL's algorithms, under its locks
