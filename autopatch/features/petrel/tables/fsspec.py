import sys
from collections.abc import Iterator
from typing import Any

from autopatch.engine.patch import Function, patch, setup
from autopatch.storage.location import Location, locate_bucket, locate_url
from autopatch.storage.schemes import S3_SPELLINGS, VENDOR_SCHEMES, is_served

_MODULE, _CLASS = f"{__package__}.fsspec_filesystem", "BucketFileSystem"


@setup("fsspec")
def fsspec_file_system() -> Iterator[None]:
    """Serve fsspec's `s3`, `s3a`, `s3n` and `petrel` protocols from our configuration and cache.

    Why: unpatched, they need s3fs, which knows no cluster names and no `petreloss.conf`.
    """
    registry = sys.modules["fsspec.registry"]  # fsspec has no call that unregisters
    before = {name: registry._registry[name] for name in S3_SPELLINGS if name in registry._registry}
    # If it was that module which imported fsspec, it has no class yet, and fsspec finds it later by its name.
    ours = getattr(__import__(_MODULE, fromlist=[_CLASS]), _CLASS, f"{_MODULE}.{_CLASS}")
    known = dict(registry.known_implementations)
    for name in S3_SPELLINGS:
        registry.register_implementation(name, ours, clobber=True)
    yield
    for name in S3_SPELLINGS:
        if getattr(registry._registry.get(name), "__module__", None) == _MODULE:
            del registry._registry[name]
            registry._registry.update({name: before[name]} if name in before else {})
        if registry.known_implementations.get(name, {}).get("class") == ours:
            del registry.known_implementations[name]
            registry.known_implementations.update({name: known[name]} if name in known else {})


@patch(
    "fsspec.registry:get_filesystem_class", aliases=["fsspec:get_filesystem_class", "fsspec.core:get_filesystem_class"]
)
def fsspec_vendor_protocols(original: Function, /, protocol: Any) -> Any:
    """Serve `obs`, `oss`, `cos`, `gs` and `r2` too, once a cluster is set for them.

    Why: until then they belong to gcsfs and its like, and a program may set the variables after it has imported fsspec.
    """
    if protocol not in VENDOR_SCHEMES:
        return original(protocol)
    from autopatch.features.petrel.tables.fsspec_filesystem import OF_VENDOR
    from autopatch.storage.configuration.serving import is_configured
    from autopatch.storage.configuration.vendors import VENDORS

    registry = sys.modules["fsspec.registry"]
    is_programs_own = protocol in registry.registry and protocol not in registry.known_implementations
    if is_configured(protocol) and not is_programs_own:
        return OF_VENDOR[protocol]
    try:
        return original(protocol)
    except (ImportError, ValueError) as cause:
        if is_served(protocol):
            return OF_VENDOR[protocol]  # whose every use says what to set
        raise type(cause)(f"{cause} (autopatch: {VENDORS[protocol].how_to_configure()})") from cause


def _ours(url: Any) -> Location | None:
    """Not a chain such as `zip://a::s3://b/c`, nor another protocol's URL that happens to hold an `s3:`."""
    if not (location := locate_bucket(url)) or not isinstance(location.path, str) or "::" in location.path:
        return None
    protocol, separator, _ = location.path.partition("://")
    return location if not separator or locate_url(f"{protocol}:") else None


@patch("fsspec.core:split_protocol")
def fsspec_split_protocol(original: Function, /, urlpath: Any) -> Any:
    """Send every spelling of a location to our fsspec file system.

    Why: fsspec takes `s3:/bucket` for a local path, and `cluster:s3://` for an unknown protocol.
    """
    if not (location := _ours(urlpath)):
        return original(urlpath)
    protocol = "s3" if location.cluster else location.scheme  # the vendor's own may be another library's
    return protocol, location.url.removeprefix(f"{protocol}://")


@patch("fsspec.utils:get_protocol")
def fsspec_get_protocol(original: Function, /, url: Any) -> Any:
    """Name the scheme as the protocol of every spelling of a location.

    Why: Lightning decides by it whether a path is local.
    """
    return location.scheme if (location := _ours(url)) else original(url)
