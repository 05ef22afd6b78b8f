"""Write checkpoints that other machines can read."""

from collections.abc import Iterator
from typing import Any

import torch

from autopatch.devices.ascend import checkpoints
from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.warning_frames import hide_from_warnings


def _portable(pickle_module: Any, protocol: int) -> Any:
    """The caller's pickle module, except in how it writes an NPU device and a tensor on one."""
    if not hasattr(torch, "npu"):
        return pickle_module
    inherited = getattr(pickle_module.Pickler, "reducer_override", None)

    class Pickler(pickle_module.Pickler):
        @hide_from_warnings
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, torch.device) and obj.type == "npu":
                return torch.device, checkpoints.npu_as_arguments(obj.index)
            if checkpoints.would_be_rebuilt(obj):
                return obj._reduce_ex_internal(protocol)
            return inherited(self, obj) if inherited else NotImplemented

    return checkpoints.PickleModule(pickle_module, Pickler=Pickler)


@patch("torch.serialization:_save")
def save_portable_zip(
    save: Function, obj: Any, zip_file: Any, pickle_module: Any, pickle_protocol: int, *args: Any, **kwargs: Any
) -> Any:
    """Write NPU devices, and the tensors of torch_npu 2.7.1 and 2.8.0, in a form that stock torch can read.

    Why: one of them makes the whole checkpoint unreadable without torch_npu.
    """
    return save(obj, zip_file, _portable(pickle_module, pickle_protocol), pickle_protocol, *args, **kwargs)


@patch("torch.serialization:_legacy_save")
def save_portable_legacy(save: Function, obj: Any, f: Any, pickle_module: Any, pickle_protocol: int) -> Any:
    """Do the same for checkpoints that are not zip files.

    Why: `_use_new_zipfile_serialization=False` has a writer of its own.
    """
    return save(obj, f, _portable(pickle_module, pickle_protocol), pickle_protocol)


@patch("torch:UntypedStorage._write_file")
def save_legacy_in_plain_format(write: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Bring an NPU storage to the plain memory format before it goes into a checkpoint that is no zip file.

    Why: that writer copies raw bytes, so a private format such as FRACTAL_NZ would load as shuffled numbers.
    """
    return write(checkpoints.in_plain_format(self) if self.device.type == "npu" else self, *args, **kwargs)


@setup("torch_npu")
def name_device_class_as_torch_does() -> Iterator[None]:
    """Have the class that torch_npu 2.1 puts in the place of `torch.device` pickled under torch's name.

    Why: a checkpoint that holds any device, the CPU included, would need torch_npu.
    """
    kind = torch.device
    if f"{kind.__module__}.{kind.__qualname__}" != checkpoints.DEVICE:
        yield
        return
    kind.__module__, kind.__qualname__ = "torch", "device"
    yield
    kind.__module__, _, kind.__qualname__ = checkpoints.DEVICE.rpartition(".")
