from typing import Any

import safetensors

from autopatch.compat.safetensors import open_without_mapping
from autopatch.compat.torch_export import FILLS_FAKE_WEIGHTS
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.fake_mode import in_fake_mode
from autopatch.features._shared.safetensors import safetensors_copies


def _gives_fakes() -> bool:
    """Asked at each call, not as an `unless`: safetensors may be imported before torch, or without it."""
    if not in_fake_mode():
        return False
    FILLS_FAKE_WEIGHTS.check()
    return bool(FILLS_FAKE_WEIGHTS)


@patch("safetensors:safe_open", aliases=safetensors_copies("safe_open"))
def open_as_fakes(safe_open: Function, /, filename: Any, framework: str, device: Any = "cpu", **kwargs: Any) -> Any:
    """Under `FakeTensorMode`, give fake tensors that remember their place in the file.

    Why: the library raises there.
    """
    if framework not in ("pt", "torch", "pytorch") or not _gives_fakes():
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
    handle = open_without_mapping(safe_open, filename, **kwargs)
    checkpoint = open_checkpoint(filename)
    return SafetensorsFile(handle, checkpoint.file, make)


@patch("safetensors.torch:load_file")
def load_file_as_fakes(load_file: Function, /, filename: Any, device: Any = "cpu", **kwargs: Any) -> Any:
    """Under `FakeTensorMode`, read only the header.

    Why: a remote file would be downloaded whole.
    """
    if not _gives_fakes():
        return load_file(filename, device, **kwargs)
    with safetensors.safe_open(filename, "pt", device) as file:
        return file.get_tensors()
