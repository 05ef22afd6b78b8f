import os
from collections.abc import Iterator

from autopatch.engine.patch import setup
from autopatch.features.cuda.target import stands_down, target
from autopatch.features.npu.backend import is_installed

_CHOICE = "DS_ACCELERATOR"


@setup("deepspeed.accelerator.real_accelerator", unless=stands_down)
def deepspeed_accelerator() -> Iterator[None]:
    """Set `DS_ACCELERATOR` to the target, unless it names something other than CUDA.

    Why: launch scripts set it to `cuda`, and without it DeepSpeed picks the NPU whenever torch_npu can be imported,
    device or no device.
    """
    before, kind = os.environ.get(_CHOICE), target()
    # DeepSpeed knows the NPU only through torch_npu.
    if not kind or (kind == "npu" and not is_installed()) or before not in (None, "cuda"):
        yield
        return
    os.environ[_CHOICE] = kind
    yield
    os.environ.pop(_CHOICE, None)
    if before:
        os.environ[_CHOICE] = before
