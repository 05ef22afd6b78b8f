import weakref
from typing import Any

from safetensors import SafetensorError

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.fake_mode import in_fake_mode
from autopatch.features._shared.safetensors import safetensors_copies


@patch("safetensors:safe_open", aliases=safetensors_copies("safe_open"), requires="safetensors>=0.8")
def read_safetensors_into_files(
    safe_open: Function, /, filename: Any, framework: str, device: Any = "cpu", **kwargs: Any
) -> Any:
    """Copy each large tensor of a safetensors file into a temporary file when it is asked for.

    Why: the library maps the file privately, so its pages stay resident and count against `RLIMIT_DATA`.
    """
    if framework not in ("pt", "torch", "pytorch") or device not in ("cpu", None) or in_fake_mode():
        return safe_open(filename, framework, device, **kwargs)
    import torch

    from autopatch.export.weights import tensors
    from autopatch.export.weights.safetensors_file import Entry, SafetensorsFile

    def whole(entry: Entry, library_slice: Any) -> Any:
        if not entry.size:
            return torch.empty(entry.shape, dtype=entry.dtype, device="cpu")
        if not tensors.is_worth_a_file(entry.size):
            return library_slice[...]
        # Opened again, because threads and forked processes would share the position.
        with open(f"/proc/self/fd/{file.fileno()}", "rb", buffering=0) as own:
            return tensors.shaped(tensors.read(own, entry.offset, entry.size), entry.dtype, entry.shape)

    def make(entry: Entry, index: Any, library_slice: Any) -> Any:
        if index is ... or (type(index) is slice and index == slice(None)):
            return whole(entry, library_slice)
        try:
            return library_slice[index]
        except (SafetensorError, OverflowError):  # without a mapping, it takes fewer kinds of index
            return whole(entry, library_slice)[index]

    handle = safe_open(filename, framework, device, **kwargs | {"backend": "pread"})
    file = open(filename, "rb")  # noqa: SIM115
    weakref.finalize(make, file.close)  # a slice may outlive the `with` block
    return SafetensorsFile(handle, file, make)
