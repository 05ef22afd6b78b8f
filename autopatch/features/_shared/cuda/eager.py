"""Where torch.compile cannot be made to follow the translation, or has nothing to compile with."""

from functools import partial, wraps
from typing import Any

import torch

from autopatch.base import strict
from autopatch.compat.torch import COMPILED_CUDA_CODE
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import target


@patch("torch:compile")
def run_eagerly(compile: Function, /, model: Any = None, **options: Any) -> Any:
    """Leave a model or function uncompiled where the target has no compiler back end, and say so once.

    Why: the first call would fail. And before torch 2.3, compiled code would take the CPU's branches at `is_cuda`.
    """
    if options.get("disable") or not target() or not (loss := _why_not_compile(options)):
        return compile(model, **options)
    if model is None:
        return partial(torch.compile, **options)
    from torch import _dynamo

    if isinstance(model, torch.nn.Module):
        strict.problem(loss)
        return _dynamo.disable(model)  # it still gets its `_orig_mod`

    @wraps(model)
    def eagerly(*args: Any, **kwargs: Any) -> Any:
        strict.problem(loss)  # only now, because a decorated function may never be called
        return model(*args, **kwargs)

    return eagerly


def _why_not_compile(options: dict[str, Any]) -> str | None:
    if loss := COMPILED_CUDA_CODE.unmet():
        return loss
    if options.get("backend") not in (None, "inductor"):
        return None
    cause = target().why_no_inductor(options.get("options") or {})
    return cause and f"{target().name}: torch.compile does not compile: the code runs eagerly ({cause})"
