from typing import Any

from autopatch.compat.pandas import CHECKS_PARENT_FOLDERS, RAISES_FAILED_UPLOADS
from autopatch.engine.patch import Function, patch
from autopatch.storage.location import locate_bucket


@patch("pandas.io.common:_get_filepath_or_buffer")
def pandas_open(
    original: Function,
    /,
    filepath_or_buffer: Any,
    encoding: Any = "utf-8",
    compression: Any = None,
    mode: Any = "r",
    storage_options: Any = None,
) -> Any:
    """Let pandas open a location as it opens a path, unless the caller passes `storage_options`.

    Why: it needs fsspec for a URL, and after a refusal it tries again without credentials, which hides the cause.
    """
    if (location := locate_bucket(filepath_or_buffer)) and not storage_options:
        filepath_or_buffer = location.url.replace("://", ":/", 1)
    return original(filepath_or_buffer, encoding, compression, mode, storage_options)


@patch("pandas.io.common:_get_filepath_or_buffer", unless=RAISES_FAILED_UPLOADS.met)
def report_unchecked_upload(original: Function, /, filepath_or_buffer: Any, *args: Any, **kwargs: Any) -> Any:
    """Say that this version of pandas hides a failed upload, when it is about to write to a bucket.

    Why: the program would go on as if the file had been written.
    """
    if locate_bucket(filepath_or_buffer) and "r" not in (args[2] if len(args) > 2 else kwargs.get("mode", "r")):
        RAISES_FAILED_UPLOADS.check()
    return original(filepath_or_buffer, *args, **kwargs)


@patch("pandas.io.common:check_parent_directory", unless=CHECKS_PARENT_FOLDERS.unmet)
def pandas_parent_folder(original: Function, /, path: Any) -> Any:
    """Let pandas write into a remote folder that does not exist yet.

    Why: scripts that were written for s3fs make no folders.
    """
    return None if locate_bucket(path) else original(path)


@patch("pandas.io.parquet:_get_path_or_handle")
def pandas_parquet(
    original: Function, /, path: Any, fs: Any, storage_options: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Hand every spelling of a location to pyarrow as it is.

    Why: pandas takes some of them for local paths.
    """
    if (location := locate_bucket(path)) and fs is None and not storage_options:
        return location.url, None, None
    return original(path, fs, storage_options, *args, **kwargs)
