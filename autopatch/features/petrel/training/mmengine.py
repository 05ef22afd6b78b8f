import contextlib
import os
import shutil
import sys
from typing import Any

from mmengine.fileio.backends import LocalBackend, PetrelBackend, prefix_to_backends

from autopatch.engine.patch import Function, patch
from autopatch.storage.fs.staging import readable
from autopatch.storage.location import locate_bucket


class BucketBackend(LocalBackend):
    """mmengine's backend for disks, whose calls reach a bucket, with what scripts expect of its Petrel backend."""

    def get_local_path(self, filepath: Any) -> contextlib.AbstractContextManager[Any]:
        return readable(filepath)

    def copytree_to_local(self, src: Any, dst: Any) -> Any:
        return shutil.copytree(src, dst, dirs_exist_ok=True)

    def generate_presigned_url(self, url: Any, client_method: str = "get_object", expires_in: int = 3600) -> str:
        from autopatch.features.petrel.sdk.petrel_client.client import Client

        return Client().generate_presigned_url(url, client_method, expires_in)


def _is_ours(uri: Any, backends: dict[str, type]) -> bool:
    """A backend that the program has registered for a scheme keeps it."""
    if not locate_bucket(uri):
        return False
    scheme = os.fsdecode(uri).partition("://")[0].rpartition(":")[2]
    return backends.get(scheme, PetrelBackend) is PetrelBackend


@patch("mmengine.fileio.io:get_file_backend", aliases=["mmengine.fileio:get_file_backend", "mmengine:get_file_backend"])
def mmengine_backend(choose: Function, /, uri: Any = None, **kwargs: Any) -> Any:
    """Let `mmengine.fileio` treat a bucket as a disk, unless `backend_args` asks for something else.

    Why: its Petrel backend knows few spellings, answers None for a missing file, and leaves folders behind.
    """
    if not kwargs.get("backend_args") and _is_ours(uri, prefix_to_backends):
        return BucketBackend()
    return choose(uri, **kwargs)


@patch("mmengine.fileio.file_client:FileClient.infer_client")
def mmengine_client(infer: Function, cls: Any, /, file_client_args: Any = None, uri: Any = None) -> Any:
    """Do the same for the older `FileClient`, which checkpoints and logs still go through.

    Why: it chooses its backend from a table of its own.
    """
    if file_client_args is not None or not _is_ours(uri, cls._prefix_to_backends):
        return infer(cls, file_client_args, uri)
    client = object.__new__(cls)  # the class's own `__new__` makes only registered backends
    client.client = BucketBackend()
    return client


@patch("mmengine.runner.checkpoint:CheckpointLoader._get_checkpoint_loader")
def mmengine_checkpoint(choose: Function, cls: Any, /, path: Any) -> Any:
    """Load mmengine's remote checkpoints with `torch.load`, downloaded in parallel and once for each node.

    Why: its own loader holds the whole file in memory, and takes a missing one for an empty one.
    """
    loaders = sys.modules["mmengine.runner.checkpoint"]
    chosen = choose(cls, path)
    return loaders.load_from_local if chosen is loaders.load_from_ceph and locate_bucket(path) else chosen
