from typing import Any

from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function, readable, writable
from autopatch.storage.location import locate

_FRAMEWORKS = [f"safetensors.{name}" for name in ("torch", "numpy", "flax", "tensorflow", "paddle", "mlx")]


def _copies_of(name: str) -> list[str]:
    """Where a library that was imported before the feature was enabled has bound a function."""
    users = ("transformers.modeling_utils", "accelerate.utils.modeling", "peft.utils.save_and_load")
    return [f"{module}:{name}" for module in (*_FRAMEWORKS, *users)]


@patch("safetensors:safe_open", aliases=_copies_of("safe_open"))
def safe_open(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Open remote safetensors files, fetching only the tensors and rows that are asked for.

    Why: it maps the file in native code.
    """
    if not (location := locate(filename)):
        return original(filename, *args, **kwargs)
    from autopatch.features.petrel.lazy_tensors import LazyFile

    return LazyFile(location, lambda path: original(path, *args, **kwargs))


@patch(*(f"{module}:load_file" for module in _FRAMEWORKS))
def load_safetensors(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Download a whole safetensors file in one parallel transfer.

    Why: tensor by tensor is slower.
    """
    with readable(filename) as path:
        return original(path, *args, **kwargs)


@patch("safetensors:serialize_file", aliases=_copies_of("serialize_file"))
def save_safetensors(original: Function, /, tensor_dict: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Let every framework's `save_file` write remote files.

    Why: it opens the path in native code.
    """
    with writable(filename) as path:
        return original(tensor_dict, path, *args, **kwargs)
