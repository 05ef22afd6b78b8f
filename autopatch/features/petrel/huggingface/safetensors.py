from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.safetensors import SAFETENSORS_FRAMEWORKS, safetensors_copies
from autopatch.features.petrel.huggingface.lazy_tensors import LazyFile
from autopatch.storage.fs.staging import readable, writable
from autopatch.storage.location import locate


@patch("safetensors:safe_open", aliases=safetensors_copies("safe_open"))
def safe_open(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Open remote safetensors files, fetching only the tensors and rows that are asked for.

    Why: it maps the file in native code.
    """
    if not (location := locate(filename)):
        return original(filename, *args, **kwargs)
    return LazyFile(location, lambda path: original(path, *args, **kwargs))


@patch(*(f"{module}:load_file" for module in SAFETENSORS_FRAMEWORKS))
def load_safetensors(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Download a whole safetensors file in one parallel transfer.

    Why: tensor by tensor is slower.
    """
    with readable(filename) as path:
        return original(path, *args, **kwargs)


@patch("safetensors:serialize_file", aliases=safetensors_copies("serialize_file"))
def save_safetensors(original: Function, /, tensor_dict: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Let every framework's `save_file` write remote files.

    Why: it opens the path in native code.
    """
    with writable(filename) as path:
        return original(tensor_dict, path, *args, **kwargs)
