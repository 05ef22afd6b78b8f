"""Where a tensor lands when its checkpoint, or `map_location`, names a kind of device that this machine lacks.

The patches are under `torch.load` and not on it, because a vendor's package may replace that function.
"""

import os
import pickletools
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import torch

from autopatch.base import log
from autopatch.compat.torch import PLACES_SUBCLASSES
from autopatch.devices import ACCELERATORS
from autopatch.devices.cuda import has_gpu
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import Untranslatable, device_target

_DEVICE = re.compile(r"(\w+)(:\d+)?")
_PICKLES = ("data.pkl", "constants.pkl")  # in a TorchScript archive


@patch("torch.serialization:default_restore_location")
def load_onto_present_device(restore: Function, storage: Any, location: Any) -> Any:
    """Load storages meant for a missing CUDA GPU onto the target, and those for another missing device onto the CPU.

    Why: torch refuses a checkpoint from another kind of machine unless the program passes `map_location`.
    """
    if (place := present_device(location)) != location:
        log.debug(f"a storage meant for {location} lands on {place}")
    return restore(storage, place)


@patch("torch._utils:_get_restore_location", unless=PLACES_SUBCLASSES.unmet)
def load_subclass_onto_present_device(get_location: Function, device: Any) -> Any:
    """Place fake tensors, and subclasses such as DTensor, as storages are placed.

    Why: they have no storage that would decide their device.
    """
    return present_device(get_location(device))


@patch("torch.jit._serialization:load", aliases=["torch.jit:load"])
def jit_load(load: Function, /, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Load TorchScript archives onto the device that is there.

    Why: they are read in native code.
    """
    if map_location is None:
        saved = _saved_locations(f)
        places = {present_device(each) for each in saved}
        if places != saved and len(places) > 1:
            raise Untranslatable("torch.jit.load", f"its tensors are on {', '.join(sorted(saved))}; pass map_location")
        map_location = None if places == saved else places.pop()
    return load(f, present_device(map_location), *args, **kwargs)


def present_device(location: Any) -> Any:
    """CUDA gives way to the target, at the same index, and a missing device to the CPU. torch judges all else."""
    if isinstance(location, torch.device):
        place = present_device(str(location))
        return location if place == str(location) else torch.device(place)
    match = _DEVICE.fullmatch(location) if isinstance(location, str) else None
    if not match:
        return location
    if match[1] != "cuda":
        return "cpu" if any(each.name == match[1] and not each.is_available() for each in ACCELERATORS) else location
    if accelerator := device_target():
        return f"{accelerator.name}{match[2] or ''}"
    return location if has_gpu() else "cpu"


def _saved_locations(f: Any) -> set[str]:
    """The devices that the tensors of a TorchScript archive were saved from. Nothing in it is run."""
    is_path = isinstance(f, str | os.PathLike)
    try:
        start = 0 if is_path else f.tell()
        try:
            with zipfile.ZipFile(f) as archive:
                names = [name for name in archive.namelist() if name.partition("/")[2] in _PICKLES]
                return {location for name in names for location in _locations(archive.read(name))}
        finally:
            if not is_path:
                f.seek(start)
    except (AttributeError, OSError, ValueError, zipfile.BadZipFile):
        return set()  # it is no archive, and torch gives its own error


def _locations(program: bytes) -> Iterator[str]:
    """A storage is the persistent id `("storage", type, key, location, size)`."""
    values: list[Any] = []
    memo = {}
    for operation, argument, _ in pickletools.genops(program):
        if operation.name.endswith("PUT"):
            memo[argument] = values[-1]
        elif operation.name == "BINPERSID":
            yield values[-3]  # the size and the tuple's end follow it
        else:
            values.append(memo.get(argument) if operation.name.endswith("GET") else argument)
