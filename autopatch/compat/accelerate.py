"""accelerate, from 0.30."""

import sys


def fsdp_device_question() -> str:
    """What the FSDP plug-in asks for a device, as the target of a patch. The newer one gives a name and a module."""
    module = "accelerate.utils.dataclasses"
    is_older = hasattr(sys.modules.get(module), "is_cuda_available")
    return f"{module}:{'is_cuda_available' if is_older else 'get_torch_accelerator_backend'}"
