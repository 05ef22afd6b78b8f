import weakref
from contextlib import suppress
from typing import Any

from safetensors import SafetensorError

from autopatch.compat.safetensors import READS_WITHOUT_MAPPING, open_without_mapping
from autopatch.compat.torch_export import KEEPS_WEIGHTS_IN_FILES
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.fake_mode import in_fake_mode
from autopatch.features._shared.safetensors import safetensors_copies


@patch("safetensors:safe_open", aliases=safetensors_copies("safe_open"))
def read_safetensors_into_files(
    safe_open: Function, /, filename: Any, framework: str, device: Any = "cpu", **kwargs: Any
) -> Any:
    """Copy each large tensor of a safetensors file into a temporary file when it is asked for.

    Why: the library maps the file privately, so its pages stay resident and count against `RLIMIT_DATA`.
    """
    if framework not in ("pt", "torch", "pytorch") or device not in ("cpu", None) or in_fake_mode():
        return safe_open(filename, framework, device, **kwargs)
    if not KEEPS_WEIGHTS_IN_FILES:  # not an `unless`: safetensors may be imported before torch, or without it
        KEEPS_WEIGHTS_IN_FILES.check()
        return safe_open(filename, framework, device, **kwargs)
    import torch

    from autopatch.export.weights import tensors
    from autopatch.export.weights.safetensors_file import Entry, SafetensorsFile

    def whole(entry: Entry) -> Any:
        if not entry.size:
            return torch.empty(entry.shape, dtype=entry.dtype, device="cpu")
        read = tensors.read if tensors.is_worth_a_file(entry.size) else tensors.read_into_ram
        # Opened again, because threads and forked processes would share the position.
        with open(f"/proc/self/fd/{file.fileno()}", "rb", buffering=0) as own:
            return tensors.shaped(read(own, entry.offset, entry.size), entry.dtype, entry.shape)

    def make(entry: Entry, index: Any, library_slice: Any) -> Any:
        if index is ... or (type(index) is slice and index == slice(None)):
            return whole(entry)
        if READS_WITHOUT_MAPPING:
            with suppress(SafetensorError, OverflowError):  # without a mapping, it takes fewer kinds of index
                return library_slice[index]
        return whole(entry)[index]

    handle = open_without_mapping(safe_open, filename, **kwargs)
    file = open(filename, "rb")  # noqa: SIM115
    weakref.finalize(make, file.close)  # a slice may outlive the `with` block
    opened = SafetensorsFile(handle, file, make)
    if opened.leaves_tensors_to_the_library():  # which reads those only through a mapping
        opened.__wrapped__ = safe_open(filename, framework, device, **kwargs)
    return opened
