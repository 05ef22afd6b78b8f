import os
from collections.abc import Iterator

from autopatch.engine.patch import setup
from autopatch.features._shared.cuda.target import target

_CHOICE = "DS_ACCELERATOR"


@setup("deepspeed.accelerator.real_accelerator")
def deepspeed_accelerator() -> Iterator[None]:
    """Set `DS_ACCELERATOR` to the target, unless it names something other than CUDA.

    Why: launch scripts set it to `cuda`, and without it DeepSpeed picks an accelerator whenever its vendor's package
    can be imported, device or no device.
    """
    before, name = os.environ.get(_CHOICE), target().deepspeed_name()
    if not name or before not in (None, "cuda"):
        yield
        return
    os.environ[_CHOICE] = name
    yield
    os.environ.pop(_CHOICE, None)
    if before:
        os.environ[_CHOICE] = before
