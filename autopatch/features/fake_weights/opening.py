"""Open a checkpoint for fake tensors. With `petrel` on, it may be in a bucket."""

from typing import Any

from autopatch.engine import registry
from autopatch.export.fake_weights.checkpoints import Checkpoint
from autopatch.storage import fs
from autopatch.storage.location import locate


def open_checkpoint(source: Any) -> Checkpoint:
    if not isinstance(source, memoryview) and registry.is_enabled("petrel") and (location := locate(source)):
        return Checkpoint(source, lambda: fs.files.find(location)[0].etag)
    return Checkpoint(source)
