"""Both `lightning` and `pytorch_lightning`, which are two copies of one library."""

import os
from typing import Any

from autopatch.compat.lightning import CALLBACKS, spares_no_checkpoints, sparing_callbacks
from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.location import locate_bucket


@patch("lightning.fabric.utilities.cloud_io:_atomic_save", "lightning_fabric.utilities.cloud_io:_atomic_save")
def lightning_save(original: Function, /, checkpoint: Any, filepath: Any) -> Any:
    """Stream Lightning's checkpoints into a bucket, and raise if that fails.

    Why: it holds a second copy of the checkpoint in memory, and swallows `PermissionError`.
    """
    if not (location := locate_bucket(filepath)):
        return original(checkpoint, filepath)
    import torch

    return torch.save(checkpoint, location.url)


@patch(
    *[f"{callback}._should_remove_checkpoint" for callback in sparing_callbacks() or CALLBACKS.values()],
    unless=spares_no_checkpoints,
)
def lightning_keep_checkpoint(original: Function, self: Any, /, trainer: Any, previous: Any, current: Any) -> Any:
    """Keep the checkpoint that a run resumed from, and those outside its folder, as on a disk.

    Why: Lightning deletes them if they are remote.
    """
    if not (old := locate_bucket(previous)):
        return original(self, trainer, previous, current)
    kept = [location for location in map(locate_bucket, (current, trainer.ckpt_path)) if location]
    if fs.lookup.inode(old) in map(fs.lookup.inode, kept):
        return False
    folder = locate_bucket(self.dirpath)
    return bool(folder and old.url.startswith(os.path.join(folder.url, "")))


@patch(*[f"{callback}.setup" for callback in CALLBACKS.values()])
def lightning_last_link(original: Function, self: Any, /, trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """Accept `save_last="link"` in a bucket.

    Why: it refuses a remote folder, which it takes to have no links.
    """
    if self.save_last != "link" or not locate_bucket(self._ModelCheckpoint__resolve_ckpt_dir(trainer)):
        return original(self, trainer, *args, **kwargs)
    self.save_last = True
    try:
        return original(self, trainer, *args, **kwargs)
    finally:
        self.save_last = "link"
