"""safetensors may be imported without torch, or before it."""

from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.safetensors import SAFETENSORS_USERS


@patch("safetensors:safe_open", aliases=[f"{module}:safe_open" for module in ("safetensors.torch", *SAFETENSORS_USERS)])
def open_onto_present_device(safe_open: Function, /, filename: Any, framework: Any, *args: Any, **kwargs: Any) -> Any:
    """Place the tensors of `safe_open`, `load_file` and `load_model` as those of `torch.load` are placed.

    Why: its `device` is parsed in native code, and a bare index means CUDA there.
    """
    if framework in ("pt", "torch", "pytorch"):
        if args:
            args = (_place(args[0]), *args[1:])
        elif "device" in kwargs:
            kwargs["device"] = _place(kwargs["device"])
    return safe_open(filename, framework, *args, **kwargs)


def _place(device: Any) -> Any:
    import torch  # noqa: F401  # first, because the patches that its import loads need all of the module below

    from autopatch.features._shared.cuda.checkpoints import present_device

    return present_device(f"cuda:{device}" if type(device) is int and device >= 0 else device)
