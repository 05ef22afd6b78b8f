"""Make the C library give large blocks back when they are freed.

Once glibc has seen a large block freed, it takes blocks of up to 32 MiB from its heap. There, small blocks settle
between them, and a run of short-lived tensors grows the heap by nearly their sum.
"""

import contextlib
import ctypes
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_LARGE = 128 * 2**10
_GLIBC_MAXIMUM = 32 * 2**20

_is_permanent = False


def _set_threshold(size: int) -> None:
    with contextlib.suppress(AttributeError, OSError, TypeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, size)
        mallopt(_TRIM_THRESHOLD, 2 * size)


def return_large_blocks() -> None:
    global _is_permanent
    _is_permanent = True
    _set_threshold(_LARGE)


@contextlib.contextmanager
def returning_large_blocks() -> Iterator[None]:
    """glibc stops raising a threshold that has been set, so afterwards it gets the highest that glibc would choose."""
    _set_threshold(_LARGE)
    try:
        yield
    finally:
        _set_threshold(_LARGE if _is_permanent else _GLIBC_MAXIMUM)
