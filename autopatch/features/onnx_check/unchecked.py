from typing import Any

from autopatch.compat.torch_export import CHECKS_DYNAMO_EXPORTS
from autopatch.engine.patch import Function, patch


@patch("torch.onnx:export", unless=CHECKS_DYNAMO_EXPORTS.met)
def report_unchecked_export(export: Function, /, *args: Any, **kwargs: Any) -> Any:
    """On a torch that is too old, say that an export with `dynamo=True` is not checked.

    Why: no word from the check would pass for a clean export.
    """
    if kwargs.get("dynamo"):
        CHECKS_DYNAMO_EXPORTS.check()
    return export(*args, **kwargs)


@patch("torch.onnx:dynamo_export", unless=CHECKS_DYNAMO_EXPORTS.met)
def report_unchecked_dynamo_export(export: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Say the same of `dynamo_export`.

    Why: it is the only way to that exporter in the oldest versions.
    """
    CHECKS_DYNAMO_EXPORTS.check()
    return export(*args, **kwargs)
