"""A real triton on a machine that it has no driver for. PyPI's torch brings one along."""

import inspect
import re
from typing import Any, NoReturn

from autopatch.engine.patch import Function, patch
from autopatch.features.cuda_libs.installed import has_gpu
from autopatch.features.cuda_libs.launches import cannot_launch

_NO_DRIVER = (
    r"0 active drivers|Cannot find backend|libcuda\.so|NVIDIA driver|not compiled with CUDA|autopatch cannot run"
)
_REASON = "the installed triton has no driver for this machine"


def _has_a_driver() -> str | None:
    return "this machine has a CUDA GPU" if has_gpu() else None


@patch("triton.runtime.jit:KernelInterface.__getitem__", unless=_has_a_driver)
def name_the_kernel(prepare: Function, self: Any, /, grid: Any) -> Any:
    """Name the kernel whose launch fails because an installed triton has no driver.

    Why: triton's own error speaks of "0 active drivers", or of a missing libcuda.
    """
    launch = prepare(self, grid)

    def named_launch(*args: Any, **kwargs: Any) -> Any:
        try:
            return launch(*args, **kwargs)
        except Exception as error:
            if re.search(_NO_DRIVER, str(error)):
                raise cannot_launch(self, _REASON) from error
            raise

    return named_launch


@patch("triton.runtime.autotuner:Autotuner.__init__", unless=_has_a_driver)
def autotune_without_a_driver(initialize: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let `@triton.autotune` define a kernel where an installed triton has no driver.

    Why: it asks the driver for a timer at once, so the module cannot be imported.
    """

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise cannot_launch(self, _REASON)

    try:
        return initialize(self, *args, **kwargs)
    except Exception as error:
        if not re.search(_NO_DRIVER, str(error)) or "do_bench" not in inspect.signature(initialize).parameters:
            raise
    return initialize(self, *args, **kwargs | {"do_bench": refuse})
