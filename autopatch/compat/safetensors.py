"""safetensors, from 0.4."""

from collections.abc import Callable
from typing import Any

from autopatch.base.versions import Versions

READS_WITHOUT_MAPPING = Versions("safetensors>=0.8")


def open_without_mapping(safe_open: Callable[..., Any], filename: Any, **options: Any) -> Any:
    """A handle that does not have torch map the file, which counts against `RLIMIT_DATA`.

    Before 0.8 only a handle for numpy is one. It serves for names, shapes and metadata, but gives no tensors.
    """
    if READS_WITHOUT_MAPPING:
        return safe_open(filename, "pt", "cpu", **options | {"backend": "pread"})
    return safe_open(filename, "numpy", "cpu", **options)


def names_in_load_order(handle: Any) -> list[str]:
    """As `load_file` orders them: by their place in the file, or in older versions by name."""
    return list(handle.offset_keys() if hasattr(handle, "offset_keys") else handle.keys())
