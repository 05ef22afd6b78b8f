import os
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.tables.fsspec_filesystem import BucketFileSystem
from autopatch.storage.location import locate


@patch("datasets.arrow_dataset:is_remote_filesystem", requires="datasets>=2.19")
def datasets_in_place(original: Function, /, fs: Any) -> Any:
    """Make `load_from_disk` map a remote dataset from the cache, as it maps one from a disk.

    Why: unpatched, every rank copies the whole dataset to a temporary folder, in every run.
    """
    return False if isinstance(fs, BucketFileSystem) else original(fs)


@patch("datasets.arrow_dataset:Dataset._build_local_temp_path", requires="datasets>=2.19")
def datasets_temporary_folder(original: Function, /, uri_or_path: Any) -> Any:
    """Keep the temporary copy local when `storage_options` make s3fs download a dataset.

    Why: its path is made from the URL, and so would name the dataset itself.
    """
    location = locate(uri_or_path)
    return original(location.url.replace(":", "_") if location else uri_or_path)


@patch("datasets.utils.file_utils:get_from_cache", requires="datasets>=2.19")
def datasets_data_file(original: Function, /, url: Any, *args: Any, **kwargs: Any) -> Any:
    """Make `load_dataset` read remote data files through our cache, also when the Hub is offline.

    Why: it keeps a second copy of each in a cache without a limit, and takes `HF_HUB_OFFLINE` to forbid buckets too.
    """
    location = locate(url)
    if not location or kwargs.get("storage_options"):
        return original(url, *args, **kwargs)
    os.stat(location.url)
    return location.url
