"""Functions with which libraries ask torch about CUDA. Programs call them too, and must hear what torch tells them.

This module is loaded with a library, which may be before torch or without it.
"""

import sys
from typing import Any

from autopatch.engine.patch import Function, patch

_TRANSFORMERS = "transformers.utils.import_utils"


def _program_has_cuda() -> bool:
    if "torch" not in sys.modules:  # the original would have imported it
        return False
    from autopatch.features._shared.cuda.target import sees_cuda

    return sees_cuda() and bool(sys.modules["torch"].cuda.is_available())


@patch(
    f"{_TRANSFORMERS}:is_torch_cuda_available",
    "accelerate.utils.imports:is_cuda_available",
    "mmengine.device.utils:is_cuda_available",
    aliases=[
        "transformers.utils:is_torch_cuda_available",
        "accelerate.utils:is_cuda_available",
        "mmengine.device:is_cuda_available",
    ],
)
def library_cuda_question(ask: Function, /) -> Any:
    """Tell a program that asks a library for CUDA what `torch.cuda.is_available()` would tell it.

    Why: the library is told the truth and would pass it on, so that a launcher starts one process for all devices.
    """
    return ask() or _program_has_cuda()


@patch(
    f"{_TRANSFORMERS}:is_torch_bf16_gpu_available",
    aliases=[
        "transformers.utils:is_torch_bf16_gpu_available",
        *(f"{module}:is_torch_bf16_available_on_device" for module in (_TRANSFORMERS, "transformers.utils")),
    ],
)
def library_bf16_question(ask: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Do the same for bfloat16.

    Why: programs refuse their bfloat16 modes if the answer is no.
    """
    answer = ask(*args, **kwargs)
    is_about_cuda = all(device == "cuda" for device in (*args, *kwargs.values()))
    return answer or (is_about_cuda and _program_has_cuda() and sys.modules["torch"].cuda.is_bf16_supported())
