"""Write checkpoints that other machines can read."""

from typing import Any

import torch

from autopatch.devices.ascend import checkpoints
from autopatch.engine.patch import Function, patch
from autopatch.engine.warning_frames import hide_from_warnings


def _portable(pickle_module: Any) -> Any:
    """The caller's pickle module, except in how it writes an NPU device."""
    if not hasattr(torch, "npu"):
        return pickle_module
    inherited = getattr(pickle_module.Pickler, "reducer_override", None)

    class Pickler(pickle_module.Pickler):
        @hide_from_warnings
        def reducer_override(self, obj: Any) -> Any:
            if type(obj) is torch.device and obj.type == "npu":
                return torch.device, checkpoints.npu_as_arguments(obj.index)
            return inherited(self, obj) if inherited else NotImplemented

    return checkpoints.PickleModule(pickle_module, Pickler=Pickler)


@patch("torch.serialization:_save")
def save_portable_zip(save: Function, obj: Any, zip_file: Any, pickle_module: Any, *args: Any, **kwargs: Any) -> Any:
    """Write `torch.device` objects that name an NPU in a form that stock torch can read.

    Why: one of them among the saved arguments makes the whole checkpoint unreadable without torch_npu.
    """
    return save(obj, zip_file, _portable(pickle_module), *args, **kwargs)


@patch("torch.serialization:_legacy_save")
def save_portable_legacy(save: Function, obj: Any, f: Any, pickle_module: Any, *args: Any, **kwargs: Any) -> Any:
    """Do the same for checkpoints that are not zip files.

    Why: `_use_new_zipfile_serialization=False` has a writer of its own.
    """
    return save(obj, f, _portable(pickle_module), *args, **kwargs)


@patch("torch:UntypedStorage._write_file")
def save_legacy_in_plain_format(write: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Bring an NPU storage to the plain memory format before it goes into a checkpoint that is no zip file.

    Why: that writer copies raw bytes, so a private format such as FRACTAL_NZ would load as shuffled numbers.
    """
    return write(checkpoints.in_plain_format(self) if self.device.type == "npu" else self, *args, **kwargs)
