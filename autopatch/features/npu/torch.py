"""What `npu` does to torch besides translating: the report of a missing NPU, and checkpoints for other machines."""

from collections.abc import Iterator
from typing import Any

import torch

from autopatch.engine.patch import patch, setup
from autopatch.features.cuda.target import Function
from autopatch.features.npu.backend import BACKEND
from autopatch.features.npu.saved_devices import PortablePickleModule


@setup("torch")
def report_missing_npu() -> Iterator[None]:
    """Say in one line when there is no NPU, and why.

    Why: a job that was meant for an NPU must not fall back to the CPU in silence.
    """
    BACKEND.reports = True
    BACKEND.report()
    yield
    BACKEND.reports = False


def _portable(pickle_module: Any) -> Any:
    return PortablePickleModule(pickle_module) if hasattr(torch, "npu") else pickle_module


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
    if self.device.type != "npu":
        return write(self, *args, **kwargs)
    plain = self.cpu()
    if plain.nbytes() < self.nbytes():  # the pickle has already promised the padded size
        padded = torch.UntypedStorage(self.nbytes(), device="cpu").fill_(0)
        padded[: plain.nbytes()].copy_(plain)
        plain = padded
    return write(plain, *args, **kwargs)
