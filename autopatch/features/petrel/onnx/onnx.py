import errno
from typing import Any

from onnx import TensorProto
from onnx.external_data_helper import ExternalDataInfo

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.onnx.model_files import beside, local_model
from autopatch.storage.errors import error
from autopatch.storage.fs.staging import writable
from autopatch.storage.location import locate


@patch("onnx:save_model", aliases=["onnx:save"])
def onnx_save(save: Function, /, proto: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `onnx.save` write a remote model and its external data.

    Why: it opens the data's files in native code.
    """
    with writable(f) as path:
        return save(proto, path, *args, **kwargs)


@patch("onnx.external_data_helper:load_external_data_for_tensor")
def onnx_load_external_data(load: Function, /, tensor: Any, base_dir: Any) -> Any:
    """Let `onnx.load` read a remote model's external data.

    Why: it opens the data's files in native code.
    """
    if not (folder := locate(base_dir)):
        return load(tensor, base_dir)
    where = ExternalDataInfo(tensor)
    location = beside(folder, where.location)
    with open(location.path, "rb") as file:
        start, size = where.offset or 0, file.seek(0, 2)
        if start + (where.length or 0) > size:
            raise error(errno.EINVAL, location, f"the data of {tensor.name!r} lies beyond the file's {size:,} bytes")
        file.seek(start)
        tensor.raw_data = file.read(where.length)
    tensor.data_location = TensorProto.DEFAULT
    tensor.ClearField("external_data")
    return None


@patch("onnx.checker:check_model")
def onnx_check_model(check: Function, /, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `onnx.checker.check_model` take a remote model.

    Why: it opens the path in native code.
    """
    if isinstance(model, bytes):  # a model, not a path
        return check(model, *args, **kwargs)
    with local_model(model) as path:
        return check(path, *args, **kwargs)
