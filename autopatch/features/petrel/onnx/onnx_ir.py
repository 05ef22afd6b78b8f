from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.fs.staging import writable


@patch("onnx_ir:save", aliases=["onnxscript.ir:save"])
def onnx_ir_save(save: Function, /, model: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `torch.onnx.export` and `ONNXProgram.save` write a remote model and its external data.

    Why: the data would be written under a temporary name and renamed, which in a bucket is a second copy.
    """
    with writable(path) as local:
        return save(model, local, *args, **kwargs)
