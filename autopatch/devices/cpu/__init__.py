"""The CPU, standing in for a GPU."""

from functools import cached_property
from typing import Any

from autopatch.devices.accelerator import Accelerator


class Cpu(Accelerator):
    name = "cpu"
    backend = "gloo"
    is_cpu = True

    @cached_property
    def module(self) -> Any:
        """It needs torch. `may_be_available` loads it, so that no later call, in a finalizer say, has to import."""
        from autopatch.devices.cpu.runtime import Runtime

        return Runtime()

    def is_available(self) -> bool:
        return True


CPU = Cpu()
