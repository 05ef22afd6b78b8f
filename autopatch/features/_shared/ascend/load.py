"""torch_npu's own `torch.load`."""

from typing import Any

import torch

from autopatch.engine.patch import Function, patch
from autopatch.engine.wrapper import unpatched


@patch("torch_npu.utils.serialization:load", aliases=["torch:load"])
def load_onto_named_device(load: Function, /, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Use torch's own reader unless `map_location` names the CPU.

    Why: torch_npu reads a legacy file onto the CPU and calls `.to` on the tensors that it finds in plain containers.
    That unties weights, turns parameters into tensors, and leaves modules and other objects on the CPU. With no device
    named, older versions leave everything there.
    """
    if not (isinstance(map_location, str | torch.device) and str(map_location).startswith("cpu")):
        load = unpatched(torch.serialization.load)
    return load(f, map_location, *args, **kwargs)
