import contextlib
import os
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.onnx.model_files import local_model
from autopatch.storage.fs.staging import readable, writable
from autopatch.storage.location import locate


def _local(model: Any, with_weights: bool = True) -> Any:
    """Bytes are a model here, not a path."""
    location = None if isinstance(model, bytes) else locate(model)
    if not location:
        return contextlib.nullcontext(model)
    return local_model(model, [f"{os.path.splitext(location.name)[0]}.bin"] if with_weights else [])


@patch("openvino:save_model")
def openvino_save_model(save: Function, /, model: Any, output_model: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `openvino.save_model` write a remote model and its weights.

    Why: it opens them in native code.
    """
    with writable(output_model) as path:
        return save(model, path, *args, **kwargs)


@patch("openvino:Core.read_model")
def openvino_read_model(
    read: Function, /, self: Any, model: Any, weights: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Let `Core.read_model` read a remote model and its weights.

    Why: it opens them in native code.
    """
    local_weights = contextlib.nullcontext(weights) if isinstance(weights, bytes) else readable(weights)
    with _local(model, with_weights=weights is None) as path, local_weights as weights_path:
        return read(self, path, weights_path, *args, **kwargs)


@patch("openvino:Core.compile_model")
def openvino_compile_model(compile_model: Function, /, self: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `compile_model` take a remote model.

    Why: it opens the files in native code, with `AUTO` even after it has returned.
    """
    if not isinstance(model, bytes) and locate(model):
        model = self.read_model(model)
    return compile_model(self, model, *args, **kwargs)


@patch(
    "openvino.tools.ovc.convert:convert_model", aliases=["openvino:convert_model", "openvino.tools.ovc:convert_model"]
)
def openvino_convert_model(convert: Function, /, input_model: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `convert_model` take a remote file, such as an ONNX model.

    Why: it opens the file in native code.
    """
    with _local(input_model, with_weights=False) as path:
        return convert(path, *args, **kwargs)
