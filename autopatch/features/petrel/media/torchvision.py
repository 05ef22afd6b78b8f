"""torchvision's other image functions call these two. Its video functions use PyAV."""

from typing import Any

import torch

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.native import copy_or_missing, unless_missing
from autopatch.features.petrel.table import staged
from autopatch.storage import fs
from autopatch.storage.location import locate

PATCHES = [staged("torchvision.io.image:write_file", writes="filename", aliases=["torchvision.io:write_file"])]


@patch("torchvision.io.image:read_file", aliases=["torchvision.io:read_file"])
def torchvision_read_file(original: Function, /, path: Any) -> Any:
    """Let torchvision read remote images, a small one with no copy on the disk.

    Why: it opens the path in native code.
    """
    if location := locate(path):
        with unless_missing(), fs.files.open_file(location, "rb") as file:
            if content := bytearray(file.read()):
                return torch.frombuffer(content, dtype=torch.uint8)
    with copy_or_missing(path) as local:  # for torchvision's own error
        return original(local)
