import os
from pathlib import Path
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.mirror import mirror
from autopatch.features.petrel.native import locate_unless_url
from autopatch.storage.fs.staging import readable, writable

_AFTER_URL = ("model_dir", "map_location", "progress", "check_hash", "file_name", "weights_only")


@patch("torch.hub:download_url_to_file")
def hub_download(original: Function, /, url: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `torch.hub` download from a bucket, and into one.

    Why: urllib knows no buckets.
    """
    with writable(dst) as target:
        if not locate_unless_url(url):
            return original(url, target, *args, **kwargs)
        with readable(url) as source:
            return original(Path(source).as_uri(), target, *args, **kwargs)


@patch("torch.hub:load_state_dict_from_url", aliases=["torch.utils.model_zoo:load_url"])
def hub_load_state_dict(original: Function, /, url: Any, *args: Any, **kwargs: Any) -> Any:
    """Load a remote state dict through our cache, unless the caller names a `model_dir`.

    Why: torch's own cache goes by the file's name alone, so one run's `best.pt` would stand for another's.
    """
    if not (location := locate_unless_url(url)) or len(args) > len(_AFTER_URL):
        return original(url, *args, **kwargs)
    options = dict(zip(_AFTER_URL, args, strict=False)) | kwargs
    options["file_name"] = options.get("file_name") or location.name
    if options.get("model_dir") is not None:
        return original(location.url, **options)
    with mirror(location) as files:
        if not options.get("check_hash"):  # torch checks only what it downloads
            files.add([location])
            options["file_name"] = location.name
        return original(location.url, **options | {"model_dir": os.path.dirname(files.path(location))})
