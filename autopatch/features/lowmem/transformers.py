from typing import Any

from autopatch.compat.torch_export import KEEPS_WEIGHTS_IN_FILES
from autopatch.engine.patch import Function, patch
from autopatch.export.weights import arena, tensors


@patch("transformers.core_model_loading:_materialize_copy", unless=KEEPS_WEIGHTS_IN_FILES.unmet)
def cast_into_files(materialize: Function, /, tensor: Any, device: Any = None, dtype: Any = None) -> Any:
    """Let `from_pretrained` cast a weight piece by piece, from one temporary file into another.

    Why: its threads would cast the whole model into RAM before the first weight reaches its module.
    """
    if dtype is None or str(device or "cpu") != "cpu":
        return materialize(tensor, device, dtype)
    tensor = materialize(tensor, None, None)
    is_ours = tensors.is_plain(tensor) and arena.holds(tensor.untyped_storage().data_ptr())
    if is_ours and tensor.dtype != dtype and tensor.is_contiguous() and not tensor.requires_grad:
        return tensors.cast(tensor, dtype)
    return materialize(tensor, device, dtype)
