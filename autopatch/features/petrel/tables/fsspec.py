import sys
from collections.abc import Iterator
from typing import Any

from autopatch.engine.patch import Function, patch, setup
from autopatch.storage.location import Location, locate, locate_url
from autopatch.storage.schemes import SCHEMES

_MODULE, _CLASS = f"{__package__}.fsspec_filesystem", "BucketFileSystem"


@setup("fsspec")
def fsspec_file_system() -> Iterator[None]:
    """Serve fsspec's `s3` and `petrel` protocols from our configuration and cache.

    Why: unpatched, they need s3fs, which knows no cluster names and no `petreloss.conf`.
    """
    registry = sys.modules["fsspec.registry"]  # fsspec has no call that unregisters
    before = {name: registry._registry[name] for name in SCHEMES if name in registry._registry}
    # If it was that module which imported fsspec, it has no class yet, and fsspec finds it later by its name.
    ours = getattr(__import__(_MODULE, fromlist=[_CLASS]), _CLASS, f"{_MODULE}.{_CLASS}")
    known = dict(registry.known_implementations)
    for name in SCHEMES:
        registry.register_implementation(name, ours, clobber=True)
    yield
    for name in SCHEMES:
        if getattr(registry._registry.get(name), "__module__", None) == _MODULE:
            del registry._registry[name]
            registry._registry.update({name: before[name]} if name in before else {})
        if registry.known_implementations.get(name, {}).get("class") == ours:
            del registry.known_implementations[name]
            registry.known_implementations.update({name: known[name]} if name in known else {})


def _ours(url: Any) -> Location | None:
    """Not a chain such as `zip://a::s3://b/c`, nor another protocol's URL that happens to hold an `s3:`."""
    if not (location := locate(url)) or not isinstance(location.path, str) or "::" in location.path:
        return None
    protocol, separator, _ = location.path.partition("://")
    return location if not separator or locate_url(f"{protocol}:") else None


@patch("fsspec.core:split_protocol")
def fsspec_split_protocol(original: Function, /, urlpath: Any) -> Any:
    """Send every spelling of a location to our fsspec file system.

    Why: fsspec takes `s3:/bucket` for a local path, and `cluster:s3://` for an unknown protocol.
    """
    location = _ours(urlpath)
    return (location.scheme, location.url.removeprefix(f"{location.scheme}://")) if location else original(urlpath)


@patch("fsspec.utils:get_protocol")
def fsspec_get_protocol(original: Function, /, url: Any) -> Any:
    """Name `s3` as the protocol of every spelling of a location.

    Why: Lightning decides by it whether a path is local.
    """
    return location.scheme if (location := _ours(url)) else original(url)
