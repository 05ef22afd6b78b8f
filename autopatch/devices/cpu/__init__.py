"""The CPU, standing in for a GPU."""

import os
import shutil
import sysconfig
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from autopatch.compat.torch import gloo_can_reduce
from autopatch.devices.accelerator import Accelerator

_NO_FLOAT16 = "this torch has no float16 kernel on the CPU for the call above; use bfloat16, float32 or a newer torch"
_NO_TYPE_IN_GLOO = "Gloo stands in for NCCL, and in this torch cannot carry that dtype; use float32 or a newer torch"
_OTHER_HALF = "autocast runs in one 16-bit type and the call above got a tensor of the other; use .float() on it"


class Cpu(Accelerator):
    name = "cpu"
    backend = "gloo"
    dispatch_key = "CPU"
    is_cpu = True
    advice = {  # noqa: RUF012
        "not implemented for 'Half'": _NO_FLOAT16,
        "^Invalid scalar type$": _NO_TYPE_IN_GLOO,
        "at::autocast::prioritize": _OTHER_HALF,
    }

    @cached_property
    def module(self) -> Any:
        """It needs torch. `may_be_available` loads it, so that no later call, in a finalizer say, has to import."""
        from autopatch.devices.cpu.runtime import Runtime

        return Runtime()

    def is_available(self) -> bool:
        return True

    def can_reduce(self, collective: str, dtype: Any, operation: str) -> bool:
        return gloo_can_reduce(collective, dtype, operation)

    def why_no_inductor(self, options: Mapping[str, Any]) -> str | None:
        from torch._inductor import config

        chosen = options.get("cpp.cxx") or config.cpp.cxx
        compilers = [chosen] if isinstance(chosen, str) else list(filter(None, chosen))
        if not any(map(shutil.which, compilers)):
            return f"there is no C++ compiler named {' or '.join(compilers)}"
        has_headers = os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
        return None if has_headers else "Python's C headers are not installed"


CPU = Cpu()
