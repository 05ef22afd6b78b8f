"""Where torch.compile cannot be made to follow the translation."""

from functools import partial, wraps
from typing import Any

import torch

from autopatch.compat.torch import COMPILED_CUDA_CODE
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import target


@patch("torch:compile", unless=COMPILED_CUDA_CODE.met)
def run_eagerly(compile: Function, /, model: Any = None, **options: Any) -> Any:
    """Leave a model or function uncompiled, and say so.

    Why: this version's compiler answers `is_cuda` and the like itself, so compiled code would take the CPU's branches.
    """
    if not target() or options.get("disable"):
        return compile(model, **options)
    if model is None:
        return partial(torch.compile, **options)
    from torch import _dynamo

    if isinstance(model, torch.nn.Module):
        COMPILED_CUDA_CODE.check()
        return _dynamo.disable(model)  # it still gets its `_orig_mod`

    @wraps(model)
    def eagerly(*args: Any, **kwargs: Any) -> Any:
        COMPILED_CUDA_CODE.check()  # only now, because a decorated function may never be called
        return model(*args, **kwargs)

    return eagerly
