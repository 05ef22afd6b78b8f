"""What a vendor would ship: it adds the device `toy` to torch, and knows nothing of autopatch.

Its tensors have shapes and no values, as those of `meta` do.
"""

from types import SimpleNamespace

import torch
from torch._C._distributed_c10d import FakeProcessGroup

calls = []
_LIBRARY = torch.library.Library("aten", "IMPL")


def _empty(size, *args, dtype=None, **kwargs):
    return torch._C._acc.create_empty_tensor(size, dtype or torch.float32)


def _start_group(options, _):
    calls.append(("toyccl", options.group_size))
    return FakeProcessGroup._create_internal(options.group_rank, options.group_size)


def sees_cuda():
    return torch.cuda.is_available()


def load():
    """The `torch.backends` entry point."""
    module = SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: True,
        is_bf16_supported=lambda: False,
        device_count=lambda: 3,
        current_device=lambda: 0,
        get_device_name=lambda device=None: "Toy 9000",
        get_device_properties=lambda device=None: SimpleNamespace(total_memory=1 << 20, multi_processor_count=7),
        get_amp_supported_dtype=lambda: [torch.float16],
        synchronize=lambda device=None: calls.append(("synchronize", device)),
        memory=SimpleNamespace(memory_allocated=lambda device=None: 1234),
    )
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("toy", module)
    _LIBRARY.impl("empty.memory_format", _empty, "PrivateUse1")
    _LIBRARY.impl("empty_strided", _empty, "PrivateUse1")
    _LIBRARY.impl("_copy_from", lambda source, destination, non_blocking=False: destination, "PrivateUse1")
    _LIBRARY.impl("mm", lambda a, b: _empty((len(a), b.shape[1]), dtype=a.dtype), "PrivateUse1")
    # Its autocast: matrix products are in the region's dtype.
    _LIBRARY.impl("mm", _autocast_mm, "AutocastPrivateUse1")
    torch.distributed.Backend.register_backend("toyccl", _start_group, extended_api=True, devices=["toy"])


def _autocast_mm(a, b):
    return _empty((len(a), b.shape[1]), dtype=torch.get_autocast_dtype("toy"))
