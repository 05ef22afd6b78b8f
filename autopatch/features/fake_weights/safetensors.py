from typing import Any

import safetensors

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.fake_mode import in_fake_mode
from autopatch.features._shared.safetensors import safetensors_copies

_SAFETENSORS = "safetensors>=0.8"


@patch("safetensors:safe_open", aliases=safetensors_copies("safe_open"), requires=_SAFETENSORS)
def open_as_fakes(safe_open: Function, /, filename: Any, framework: str, device: Any = "cpu", **kwargs: Any) -> Any:
    """Under `FakeTensorMode`, give fake tensors that remember their place in the file.

    Why: the library raises there.
    """
    if framework not in ("pt", "torch", "pytorch") or not in_fake_mode():
        return safe_open(filename, framework, device, **kwargs)
    import torch

    from autopatch.export.fake_weights import recipes
    from autopatch.export.weights.safetensors_file import Entry, SafetensorsFile
    from autopatch.features.fake_weights.opening import open_checkpoint

    def make(entry: Entry, index: Any, _: Any) -> Any:
        with mode:
            fake = torch.empty(entry.shape, dtype=entry.dtype, device="cpu" if device is None else device)
            recipe = recipes.FromFile(entry.size, entry.offset, files=frozenset([checkpoint]))
            recipes.assign(fake.untyped_storage(), recipe)
            return fake if index is ... else fake[index].contiguous()

    mode = torch._guards.detect_fake_mode(None)
    handle = safe_open(filename, framework, "cpu", **kwargs | {"backend": "pread"})
    checkpoint = open_checkpoint(filename)
    return SafetensorsFile(handle, checkpoint.file, make)


@patch("safetensors.torch:load_file", requires=_SAFETENSORS)
def load_file_as_fakes(load_file: Function, /, filename: Any, device: Any = "cpu", **kwargs: Any) -> Any:
    """Under `FakeTensorMode`, read only the header.

    Why: a remote file would be downloaded whole.
    """
    if not in_fake_mode():
        return load_file(filename, device, **kwargs)
    with safetensors.safe_open(filename, "pt", device) as file:
        return file.get_tensors()
