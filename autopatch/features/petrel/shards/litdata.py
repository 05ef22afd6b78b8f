"""litdata's own S3 client knows neither our configuration nor our spellings, so its code for a disk does the work."""

import inspect
import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from autopatch.engine.patch import Function, patch, setup
from autopatch.storage.location import locate_bucket

_OWN_CLIENT = ("storage_options", "session_options")


@setup("litdata.streaming.downloader")
def litdata_downloader() -> Iterator[None]:
    """Download remote files as those of a network disk are, unless the caller passes options for a client.

    Why: litdata would make a client of its own, with another endpoint and other keys.
    """
    module = sys.modules["litdata.streaming.downloader"]
    table = module._DOWNLOADERS

    def downloader(own: Function, remote_dir: str, cache_dir: str, chunks: Any, *args: Any, **kwargs: Any) -> Any:
        if any((*args, *kwargs.values())) or not locate_bucket(remote_dir):
            return own(remote_dir, cache_dir, chunks, *args, **kwargs)
        return module.LocalDownloader(remote_dir, cache_dir, chunks)

    ours = {prefix: partial(downloader, table[prefix]) for prefix in ("s3://", "gs://", "r2://") if prefix in table}
    table.update(ours)
    yield
    table.update({prefix: each.args[0] for prefix, each in ours.items() if table.get(prefix) is each})


@patch("litdata.streaming.dataset:StreamingDataset.__init__")
def litdata_stream(original: Function, self: Any, /, input_dir: Any, *args: Any, **kwargs: Any) -> Any:
    """Stream from every spelling of a location as from `s3://`: ahead of the reader, into litdata's cache.

    Why: it takes the others for local folders, and writes locks and unpacked chunks into those.
    """
    if (location := locate_bucket(input_dir)) and not location.key.endswith(".parquet"):
        input_dir = sys.modules["litdata.streaming.resolver"].Dir(path=None, url=location.url)
    return original(self, input_dir, *args, **kwargs)


@patch(
    *("litdata.processing.functions:optimize", "litdata.processing.functions:map"),
    aliases=[
        "litdata.processing.functions:merge_datasets",
        "litdata:optimize",
        "litdata:map",
        "litdata:merge_datasets",
    ],
)
def litdata_write(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Let litdata write to a location as to a folder, unless the caller passes options for a client.

    Why: it would upload with a client of its own.
    """
    try:
        call = inspect.signature(original).bind(*args, **kwargs)
    except TypeError:
        return original(*args, **kwargs)
    if not any(map(call.arguments.get, _OWN_CLIENT)) and "output_dir" in call.arguments:
        call.arguments["output_dir"] = _as_folder(call.arguments["output_dir"])
        if "input_dirs" in call.arguments:
            call.arguments["input_dirs"] = list(map(_as_folder, call.arguments["input_dirs"]))
    return original(*call.args, **call.kwargs)


def _as_folder(path: Any) -> Any:
    return os.sep + location.url.replace("://", ":/", 1) if (location := locate_bucket(path)) else path
