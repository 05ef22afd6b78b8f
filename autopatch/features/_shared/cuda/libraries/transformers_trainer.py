"""The flags of `TrainingArguments` that ask for a recent GPU."""

from typing import Any

from autopatch.base import log
from autopatch.compat.transformers import asks_no_xla_type, leave_fp16_to_accelerate
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import sees_cuda, target

_ARGUMENTS = "transformers.training_args"


@patch(
    f"{_ARGUMENTS}:is_torch_bf16_gpu_available", aliases=["transformers.utils.import_utils:is_torch_bf16_gpu_available"]
)
def trainer_bf16(is_available: Function, /) -> Any:
    """Accept `bf16=True` on the CPU.

    Why: Trainer runs it there, but only admits that with `use_cpu=True`.
    """
    is_for_trainer = sees_cuda(also=(_ARGUMENTS,)) and not sees_cuda()  # programs get their answer in questions.py
    return (is_for_trainer and target().is_cpu) or is_available()


@patch(f"{_ARGUMENTS}:TrainingArguments.__post_init__")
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


@patch(f"{_ARGUMENTS}:get_xla_device_type", unless=asks_no_xla_type)
def trainer_fp16_device(ask: Function, /, device: Any) -> Any:
    """Let the CPU pass for a GPU where `fp16=True` is checked.

    Why: this version refuses the flag on the CPU, and asks this for no other purpose.
    """
    return "GPU" if target().is_cpu and device.type == "cpu" else ask(device)


@patch(f"{_ARGUMENTS}:TrainingArguments.__post_init__")
def trainer_fp16(check: Function, self: Any, /) -> None:
    """Have accelerate run `fp16=True` on the CPU, as it does on a GPU.

    Why: older versions of Trainer refuse it there when they choose how to run it.
    """
    check(self)
    if self.fp16 and target().is_cpu:
        leave_fp16_to_accelerate(self)
