from typing import Any

from autopatch.compat.torch_export import torchscript_exporter
from autopatch.engine.patch import Function, patch
from autopatch.storage.fs.staging import writable


@patch(f"{torchscript_exporter()}:_export")
def torchscript_onnx_export(export: Function, /, model: Any, args: Any, f: Any, *others: Any, **kwargs: Any) -> Any:
    """Let `torch.onnx.export(..., dynamo=False)` write a remote model.

    Why: above 2 GB it writes the weights beside the model, in native code.
    """
    with writable(f) as path:
        return export(model, args, path, *others, **kwargs)
