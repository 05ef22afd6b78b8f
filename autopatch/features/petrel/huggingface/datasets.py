import os
from typing import Any

from autopatch.compat.datasets import FINDS_REMOTE_FILES, has_storage_options
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.tables.fsspec_filesystem import BucketFileSystem
from autopatch.storage.location import locate_bucket


@patch("datasets.arrow_dataset:is_remote_filesystem")
def datasets_in_place(original: Function, /, fs: Any) -> Any:
    """Make `load_from_disk` map a remote dataset from the cache, as it maps one from a disk.

    Why: unpatched, every rank copies the whole dataset to a temporary folder, in every run.
    """
    return False if isinstance(fs, BucketFileSystem) else original(fs)


@patch("datasets.arrow_dataset:Dataset._build_local_temp_path")
def datasets_temporary_folder(original: Function, /, uri_or_path: Any) -> Any:
    """Keep the temporary copy local when `storage_options` make s3fs download a dataset.

    Why: its path is made from the URL, and so would name the dataset itself.
    """
    location = locate_bucket(uri_or_path)
    return original(location.url.replace(":", "_") if location else uri_or_path)


@patch("datasets.utils.file_utils:get_from_cache")
def datasets_data_file(original: Function, /, url: Any, *args: Any, **kwargs: Any) -> Any:
    """Make `load_dataset` read remote data files through our cache, also when the Hub is offline.

    Why: it keeps a second copy of each in a cache without a limit, and takes `HF_HUB_OFFLINE` to forbid buckets too.
    """
    location = locate_bucket(url)
    if not location or has_storage_options(kwargs.get("storage_options")):
        return original(url, *args, **kwargs)
    os.stat(location.url)
    return location.url


@patch("datasets.data_files:resolve_patterns_locally_or_by_urls", unless=FINDS_REMOTE_FILES.met)
def report_remote_data_files(original: Function, /, base_path: Any, patterns: Any, *args: Any, **kwargs: Any) -> Any:
    """Say that this version of datasets cannot look for data files in a bucket, when it is asked to.

    Why: its own error is about HTTP, or about a file that has the pattern for its name.
    """
    if any(map(locate_bucket, [base_path, *patterns])):
        FINDS_REMOTE_FILES.check()
    return original(base_path, patterns, *args, **kwargs)
