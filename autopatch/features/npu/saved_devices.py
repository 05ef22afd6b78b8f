"""`torch.device` objects in checkpoints. Stock torch has no device type `npu`, so it cannot unpickle one.

An NPU is therefore written as the CUDA device of the same index, with arguments that torch accepts and never writes.
"""

from typing import Any

import torch

from autopatch.engine import wrapper
from autopatch.engine.warning_frames import hide_from_warnings
from autopatch.features.npu.placement import landing_place


def _arguments(index: int | None) -> tuple[Any, ...]:
    return ("cuda", None) if index is None else (f"cuda:{index}",)  # torch writes ("cuda",) and ("cuda", 0)


def _restore(device: Any, /, *args: Any) -> Any:
    match args:
        case ("npu",) | ("cuda", None):
            return device(landing_place("npu"))
        case ("npu", int(index)):
            return device(landing_place(f"npu:{index}"))
        case (str(name),) if name.startswith("cuda:"):
            return device(landing_place(name.replace("cuda", "npu")))
    return device(*args)


# A proxy, because a checkpoint may also hold the class itself.
DEVICE_CLASS = wrapper.wrap(torch.device, "torch:device")
wrapper.set_patch(DEVICE_CLASS, (0, __name__), _restore)


class PortablePickleModule:
    """The caller's pickle module, except in how it writes an NPU device."""

    def __init__(self, module: Any) -> None:
        inherited = getattr(module.Pickler, "reducer_override", None)

        class Pickler(module.Pickler):
            @hide_from_warnings
            def reducer_override(self, obj: Any) -> Any:
                if type(obj) is torch.device and obj.type == "npu":
                    return torch.device, _arguments(obj.index)
                return inherited(self, obj) if inherited else NotImplemented

        self._module = module
        self.Pickler = Pickler

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)
