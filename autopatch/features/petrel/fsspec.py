import sys
from collections.abc import Iterator
from typing import Any

from autopatch.engine.patch import patch, setup
from autopatch.features.petrel.fsspec_filesystem import BucketFileSystem
from autopatch.features.petrel.paths import Function
from autopatch.storage.location import Location, locate


@setup("fsspec", requires="fsspec>=2023.10")
def fsspec_file_system() -> Iterator[None]:
    """Serve fsspec's `s3` and `petrel` protocols from our configuration and cache.

    Why: unpatched, they need s3fs, which knows no cluster names and no `petreloss.conf`.
    """
    registry = sys.modules["fsspec.registry"]._registry  # fsspec has no call that unregisters
    before = {name: registry[name] for name in BucketFileSystem.protocol if name in registry}
    registry.update(dict.fromkeys(BucketFileSystem.protocol, BucketFileSystem))
    yield
    for name in BucketFileSystem.protocol:
        if registry.get(name) is BucketFileSystem:
            del registry[name]
            if name in before:
                registry[name] = before[name]


def _ours(url: Any) -> Location | None:
    """Not a chain such as `zip://a::s3://b/c`, nor another protocol's URL that happens to hold an `s3:`."""
    if not (location := locate(url)) or not isinstance(location.path, str) or "::" in location.path:
        return None
    protocol, separator, _ = location.path.partition("://")
    return location if not separator or locate(f"{protocol}:") else None


@patch("fsspec.core:split_protocol", requires="fsspec>=2023.10")
def fsspec_split_protocol(original: Function, /, urlpath: Any) -> Any:
    """Send every spelling of a location to our fsspec file system.

    Why: fsspec takes `s3:/bucket` for a local path, and `cluster:s3://` for an unknown protocol.
    """
    location = _ours(urlpath)
    return ("s3", location.url.removeprefix("s3://")) if location else original(urlpath)


@patch("fsspec.utils:get_protocol", requires="fsspec>=2023.10")
def fsspec_get_protocol(original: Function, /, url: Any) -> Any:
    """Name `s3` as the protocol of every spelling of a location.

    Why: Lightning decides by it whether a path is local.
    """
    return "s3" if _ours(url) else original(url)
