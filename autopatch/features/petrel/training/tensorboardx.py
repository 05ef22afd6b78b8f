"""tensorboardX has clients of its own, which know one spelling and no `petreloss.conf`."""

import os
from typing import Any

from tensorboardX import record_writer

from autopatch.engine.patch import Function, patch
from autopatch.storage.location import locate


def _is_ours(path: Any) -> bool:
    """A factory that the program has registered for a scheme keeps it."""
    if not locate(path):
        return False
    factory = record_writer.REGISTERED_FACTORIES.get(os.fsdecode(path).partition(":")[0])
    return factory is None or type(factory).__module__ == record_writer.__name__


@patch("tensorboardX.record_writer:directory_check", aliases=["tensorboardX.event_file_writer:directory_check"])
def tensorboardx_folder(original: Function, /, path: Any) -> Any:
    """Make tensorboardX's folder in a bucket, as on a disk.

    Why: it makes none, so a wrong bucket or key would show only in its background thread.
    """
    return os.makedirs(path, exist_ok=True) if _is_ours(path) else original(path)


@patch("tensorboardX.record_writer:open_file")
def tensorboardx_open(original: Function, /, path: Any) -> Any:
    """Write tensorboardX's events as any other remote file.

    Why: its own client knows no `petreloss.conf`, and keeps the whole file in memory.
    """
    return open(path, "wb") if _is_ours(path) else original(path)


@patch("tensorboardX.embedding:maybe_upload_file")
def tensorboardx_embedding(original: Function, /, local_path: Any) -> Any:
    """Leave an embedding's files as they are, in the bucket.

    Why: it takes them for local files in a folder named `s3:`, and uploads them with its own client.
    """
    return None if locate(local_path) else original(local_path)
