"""A dispatch mode that computes the real torch_npu's tensors on the CPU. Stand-in CANN keeps them in host memory.

The mode holds only in the thread that entered it and in autograd's.
"""

import ctypes
from contextlib import contextmanager, nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

aten = torch.ops.aten
_NEED_NO_KERNEL = (aten.empty, aten.empty_strided, aten.set_, aten.resize_, aten.record_stream)


def _without_cpu_kernel(op):
    """What computes an operator that this torch has for the NPU and not for the CPU, or None."""
    name = op.overloadpacket.__name__
    if name.endswith("npu_dtype_cast"):
        return torch.Tensor.to
    if name.startswith("_amp_") and not op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CPU):
        from autopatch.devices import loss_scaling  # which a test of its own compares with a newer torch's kernels

        return loss_scaling.update_scale if name == "_amp_update_scale_" else loss_scaling.unscale
    if name in ("mm", "addmm", "bmm") and torch.__version__ < "2.2":  # there are none for float16
        return lambda *tensors, **options: op(*(each.float() for each in tensors), **options).to(tensors[0].dtype)
    return None


def _is_on_npu(value):
    return isinstance(value, torch.Tensor) and value.device.type == "npu"


def _host_view(tensor):
    storage = tensor.untyped_storage()
    if not storage.nbytes():
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    raw = torch.frombuffer((ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr()), dtype=torch.uint8)
    view = torch.empty(0, dtype=tensor.dtype, device="cpu")
    return view.set_(raw.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())


@contextmanager
def _drawing_from(generator):
    """The CPU's kernels draw from the CPU's generator, which stands in for one step of the device's."""
    saved, offset = torch.get_rng_state(), generator.get_offset()
    generator.set_offset(offset + 4)
    torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)))
    try:
        yield
    finally:
        torch.set_rng_state(saved)


class CpuKernels(TorchDispatchMode):
    @classmethod
    def ignore_compile_internals(cls):
        """Or torch.compile would skip every frame."""
        return True

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        devices = [each.device for each in tree_flatten((args, kwargs))[0] if _is_on_npu(each)]
        device = kwargs.get("device") or next(iter(devices), None)
        is_ours = device is not None and (device.type == "npu" or (devices and device.type == "cpu"))
        if not is_ours or op.is_view or op.overloadpacket in _NEED_NO_KERNEL or op.namespace == "c10d":
            return op(*args, **kwargs)
        originals = {}

        def to_host(value):
            if isinstance(value, torch.device):
                return torch.device("cpu")
            if not isinstance(value, torch.Tensor):
                return value
            view = _host_view(value) if _is_on_npu(value) else value
            originals[id(view)] = value
            return view

        def to_device(value):
            if id(value) in originals:
                return originals[id(value)]
            if not isinstance(value, torch.Tensor) or device.type != "npu":
                return value
            result = torch.empty(value.shape, dtype=value.dtype, device=device)
            _host_view(result).copy_(value)
            return result

        args, kwargs = tree_map(to_host, (args, kwargs))
        randomness = nullcontext()
        if torch.Tag.nondeterministic_seeded in op.tags:
            torch.npu.init()
            default = torch.npu.default_generators[torch.npu.current_device() if device.index is None else device.index]
            randomness = _drawing_from(kwargs.get("generator") or default)
            kwargs = {name: None if name == "generator" else value for name, value in kwargs.items()}
        with randomness:
            return tree_map(to_device, (_without_cpu_kernel(op) or op)(*args, **kwargs))
