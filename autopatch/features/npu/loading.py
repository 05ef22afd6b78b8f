"""Read checkpoints onto an NPU."""

from typing import Any

import torch

from autopatch.engine.patch import Function, patch


@patch("torch:UntypedStorage._set_from_file")
def read_legacy_through_cpu(read: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Fill an NPU storage from a checkpoint that is no zip file by way of the CPU.

    Why: torch's reader copies into a tensor that lacks the NPU's format, and fails with "unknown format type".
    """
    if self.device.type != "npu":
        return read(self, *args, **kwargs)
    on_cpu = torch.UntypedStorage(self.nbytes(), device="cpu")
    read(on_cpu, *args, **kwargs)
    return self.copy_(on_cpu) if self.nbytes() else self
