from typing import Any

from autopatch.compat.torch import CHECKPOINT_IDS
from autopatch.engine.patch import Function, patch
from autopatch.storage.location import locate_bucket


@patch("torch.distributed.checkpoint.filesystem:FileSystem.validate_checkpoint_id", unless=CHECKPOINT_IDS.unmet)
def distributed_checkpoint(validate: Function, cls: Any, /, checkpoint_id: Any) -> Any:
    """Give a remote `checkpoint_id` to the same writer and reader as a local one.

    Why: it hands anything with `://` to fsspec, which knows no cluster names.
    """
    return True if locate_bucket(checkpoint_id) else validate(cls, checkpoint_id)
