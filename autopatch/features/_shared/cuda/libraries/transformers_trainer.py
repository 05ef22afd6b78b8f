"""The flags of `TrainingArguments` that ask for a recent GPU."""

from typing import Any

from autopatch.base import log
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import target


@patch("transformers.training_args:is_torch_bf16_gpu_available")
def trainer_bf16(is_available: Function, /) -> Any:
    """Accept `bf16=True` on the CPU.

    Why: Trainer runs it there, but only admits that with `use_cpu=True`.
    """
    return target().is_cpu or is_available()


@patch("transformers.training_args:TrainingArguments.__post_init__")
def trainer_tf32(check: Function, self: Any, /) -> None:
    """Accept `tf32=True`, and go on computing in float32.

    Why: the flag only permits a lower precision, yet Trainer refuses it without an Ampere GPU.
    """
    if not self.tf32 or not target():
        check(self)
        return
    log.info("tf32=True has no effect without a CUDA GPU: matrix products stay in float32")
    asked, self.tf32 = self.tf32, None
    try:
        check(self)
    finally:
        self.tf32 = asked
