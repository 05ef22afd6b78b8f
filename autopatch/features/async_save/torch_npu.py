from typing import Any

import torch

from autopatch.engine.patch import Function, patch


@patch("torch_npu.utils.serialization:save_async", aliases=["torch_npu.utils:save_async", "torch_npu:save_async"])
def save_async(original: Function, /, obj: Any, f: Any, *args: Any, model: Any = None, **kwargs: Any) -> Any:
    """Give torch_npu's `save_async` the guarantees of `torch.save` under this feature.

    Why: it takes its snapshot while training goes on, which tears checkpoints, and its errors reach nobody.
    """
    return torch.save(obj, f, *args[:4], **kwargs)  # `model`, the last argument, only served that late snapshot
