from typing import Any

from autopatch.compat.torch_export import FIXES_EXPORTS
from autopatch.engine.patch import Function, patch


@patch("torch.onnx:export", aliases=["torch.onnx:dynamo_export"], unless=FIXES_EXPORTS.met)
def report_unfixed_export(export: Function, /, *args: Any, **kwargs: Any) -> Any:
    """On a torch that is too old, say that the export is not corrected.

    Why: its faults are silent.
    """
    FIXES_EXPORTS.check()
    return export(*args, **kwargs)
