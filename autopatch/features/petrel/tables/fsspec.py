import sys
from collections.abc import Iterator
from typing import Any

from autopatch.engine.patch import Function, patch, setup
from autopatch.storage.location import Location, locate
from autopatch.storage.schemes import SCHEMES

# By name, because that module imports fsspec, which imports this one.
_FILE_SYSTEM = f"{__package__}.fsspec_filesystem.BucketFileSystem"


@setup("fsspec", requires="fsspec>=2023.10")
def fsspec_file_system() -> Iterator[None]:
    """Serve fsspec's `s3` and `petrel` protocols from our configuration and cache.

    Why: unpatched, they need s3fs, which knows no cluster names and no `petreloss.conf`.
    """
    registry = sys.modules["fsspec.registry"]  # fsspec has no call that unregisters
    tables = (registry._registry, registry.known_implementations)
    before = [{name: table.pop(name) for name in SCHEMES if name in table} for table in tables]
    for name in SCHEMES:
        registry.register_implementation(name, _FILE_SYSTEM)
    yield
    for table, entries in zip(tables, before, strict=True):
        for name in SCHEMES:
            if name not in table or _is_our_entry(table[name]):
                table.pop(name, None)
                table.update({name: entries[name]} if name in entries else {})


def _is_our_entry(entry: Any) -> bool:
    if isinstance(entry, type):
        return f"{entry.__module__}.{entry.__name__}" == _FILE_SYSTEM
    return bool(entry["class"] == _FILE_SYSTEM)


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
    return (location.scheme, location.url.removeprefix(f"{location.scheme}://")) if location else original(urlpath)


@patch("fsspec.utils:get_protocol", requires="fsspec>=2023.10")
def fsspec_get_protocol(original: Function, /, url: Any) -> Any:
    """Name `s3` as the protocol of every spelling of a location.

    Why: Lightning decides by it whether a path is local.
    """
    return location.scheme if (location := _ours(url)) else original(url)
