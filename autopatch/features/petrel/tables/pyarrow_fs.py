from collections.abc import Iterator
from typing import Any

from pyarrow.fs import FileSystem

from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.slots import force_attribute

# Not its names: if it was that module which imported pyarrow.fs, it has none yet.
from autopatch.features.petrel.tables import pyarrow_filesystem as buckets


@setup("pyarrow.fs")
def pyarrow_from_uri() -> Iterator[None]:
    """Make `FileSystem.from_uri` give a file system with our configuration and cache.

    Why: pyarrow's own S3 client knows no `petreloss.conf`, and asks AWS for the region of a bucket that is elsewhere.
    """
    original = vars(FileSystem)["from_uri"]

    def from_uri(uri: Any) -> Any:
        location = buckets.location_in(uri, None)
        return (buckets.file_system(location), location.url) if location else original(uri)

    # A stand-in for the class would break subclasses and pickles.
    force_attribute(FileSystem, "from_uri", staticmethod(from_uri))
    yield
    force_attribute(FileSystem, "from_uri", original)


@patch("pyarrow.fs:_resolve_filesystem_and_path")
def pyarrow_resolve(original: Function, /, path: Any, filesystem: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Let parquet files and datasets be read and written at every spelling of a location.

    Why: pyarrow tries the local disk first, and with `memory_map=True` nothing else.
    """
    if location := buckets.location_in(path, filesystem):
        return buckets.file_system(location), location.url
    return original(path, filesystem, *args, **kwargs)
