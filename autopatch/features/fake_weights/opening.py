"""Open a checkpoint for fake tensors. With `petrel` or `http` on, it may be remote."""

from typing import Any

from autopatch.engine import registry
from autopatch.export.fake_weights.checkpoints import Checkpoint
from autopatch.storage import fs
from autopatch.storage.location import locate


def open_checkpoint(source: Any) -> Checkpoint:
    may_be_remote = any(map(registry.is_enabled, ("petrel", "http"))) and not isinstance(source, memoryview)
    if may_be_remote and (location := locate(source)):
        return Checkpoint(source, lambda: fs.files.find(location)[0].etag)
    return Checkpoint(source)
