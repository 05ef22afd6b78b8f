"""Whole reads and writes go through our cache and spool. Queries use polars' own client, with our configuration."""

import copy
import dataclasses
import glob
import os
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.mirror import Mirror, mirror
from autopatch.features.petrel.native import locate_unless_url
from autopatch.features.petrel.tables import polars_client, polars_copies
from autopatch.storage import fs
from autopatch.storage.errors import unsupported
from autopatch.storage.fs.staging import writable
from autopatch.storage.location import Location, locate
from autopatch.storage.schemes import Foreign

# These only tune polars' client. Any other option may choose a server or an identity.
_TUNING = ("max_retries", "retry_", "file_cache_ttl", "timeout", "connect_timeout")


def _located(source: Any) -> Location | None:
    location = None if isinstance(source, bytes) else locate_unless_url(source)  # bytes are the content
    return None if location and location.is_web else location


def _locations(source: Any) -> list[Location]:
    return [found for each in (source if isinstance(source, list | tuple) else [source]) if (found := _located(each))]


def _replaced(source: Any, name_of: Function) -> Any:
    if isinstance(source, list | tuple):
        return [_replaced(each, name_of) for each in source]
    return name_of(location) if (location := _located(source)) else source


def _plain_url(location: Location, scheme: str = "s3") -> str:
    """polars asks `os.path` about it, and we would put that to our default server."""
    slash = "/" if location.names_folder and location.key else ""
    return Foreign(f"{scheme}://{location.bucket}/{location.key}{slash}")


def _own_url(location: Location) -> str:
    """For the client that the caller's options are meant for."""
    return _plain_url(location, location.scheme)


def _has_own_client(location: Location, kwargs: dict[str, Any]) -> bool:
    names = [name for name in kwargs.get("storage_options") or () if not name.startswith(_TUNING)]
    names += ["credential_provider"] if kwargs.get("credential_provider") not in (None, "auto") else []
    if names and location.cluster:
        problem = f"autopatch cannot apply the storage options {', '.join(names)} to the cluster {location.cluster!r}"
        raise ValueError(f"{problem}; put them in its section of petreloss.conf")
    if names and location.scheme not in ("s3", "gs"):  # polars would fill the gaps from the AWS variables
        problem = f"autopatch cannot apply the storage options {', '.join(names)} to {location.scheme}://"
        raise ValueError(f"{problem}; put them under [{location.scheme}] in petreloss.conf")
    return bool(names)


def _copy(files: Mirror, source: Any, kwargs: dict[str, Any]) -> Any:
    """polars expands a pattern or a folder again, in the copy."""
    named: list[Location] = []
    for location in _locations(source):
        if kwargs.get("glob", True) and glob.has_magic(location.key):
            named += filter(None, map(locate, glob.glob(location.url, recursive=True)))
        else:
            named.append(location)
    files.add(named)
    for location in named:
        if not os.path.exists(files.path(location)) and fs.lookup.is_folder(location):
            files.add_folder(location, recursive=True)
    kwargs.pop("storage_options", None)
    return _replaced(source, files.path)


def _with_remote_paths(frame: Any, files: Mirror, locations: list[Location], column: str | None) -> Any:
    import polars

    for bucket in {each.at("") for each in locations} if column else ():
        frame = frame.with_columns(polars.col(column).str.replace(files.path(bucket), bucket.url, literal=True))
    return frame


@patch(
    "polars:read_avro",
    "polars:read_csv",
    "polars:read_ipc",
    "polars:read_ipc_schema",
    "polars:read_json",
    "polars:read_ndjson",
    "polars:read_parquet",
    aliases=[
        "polars:read_ipc_stream",
        "polars:read_lines",
        "polars:read_parquet_metadata",
        "polars:read_parquet_schema",
    ],
)
def polars_read(original: Function, /, source: Any, *args: Any, **kwargs: Any) -> Any:
    """Let polars read remote files, folders and patterns through the cache.

    Why: it opens a `Path` in native code, and for a URL it knows no cluster names and no `petreloss.conf`.
    """
    if not (locations := _locations(source)):
        return original(source, *args, **kwargs)
    if _has_own_client(locations[0], kwargs):
        return original(_replaced(source, _own_url), *args, **kwargs)
    with mirror(locations[0]) as files:
        source = _copy(files, source, kwargs)
        return _with_remote_paths(original(source, *args, **kwargs), files, locations, kwargs.get("include_file_paths"))


@patch("polars:scan_csv", "polars:scan_ipc", "polars:scan_ndjson", "polars:scan_parquet", aliases=["polars:scan_lines"])
def polars_scan(original: Function, /, source: Any, *args: Any, **kwargs: Any) -> Any:
    """Give a query's client our endpoint and keys, or where that is not enough, local copies.

    Why: it takes a `Path` for local, and knows no cluster names and no `petreloss.conf`.
    """
    if not (locations := _locations(source)):
        return original(source, *args, **kwargs)
    if _has_own_client(locations[0], kwargs):
        return original(_replaced(source, _own_url), *args, **kwargs)
    is_all_remote = not isinstance(source, list | tuple) or len(source) == len(locations)
    found = polars_client.find_all(locations, expands=kwargs.get("glob", True)) if is_all_remote else {}
    if found and (options := polars_client.arguments(original, list(found.values()), kwargs)):
        return original(_replaced(source, lambda each: _plain_url(found[each])), *args, **options)
    files = polars_copies.lasting_mirror(locations[0])
    source = _copy(files, source, kwargs)
    return _with_remote_paths(original(source, *args, **kwargs), files, locations, kwargs.get("include_file_paths"))


@patch(
    "polars:DataFrame.write_avro",
    "polars:DataFrame.write_csv",
    "polars:DataFrame.write_ipc",
    "polars:DataFrame.write_json",
    "polars:DataFrame.write_ndjson",
    "polars:DataFrame.write_parquet",
    aliases=["polars:DataFrame.write_ipc_stream", "polars:DataFrame.serialize", "polars:LazyFrame.serialize"],
)
def polars_write(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let polars write remote files, and folders of partitions.

    Why: it opens a `Path` in native code, and for a URL it knows no cluster names and no `petreloss.conf`.
    """
    if not (location := _located(args[0] if args else kwargs.get("file"))):
        return original(self, *args, **kwargs)
    kwargs.pop("file", None)
    if _has_own_client(location, kwargs):
        return original(self, _own_url(location), *args[1:], **kwargs)
    kwargs.pop("storage_options", None)
    is_folder = kwargs.get("partition_by") or (kwargs.get("pyarrow_options") or {}).get("partition_cols")
    with writable(location.path, folder=bool(is_folder)) as path:
        return original(self, path, *args[1:], **kwargs)


@patch(
    "polars:LazyFrame.sink_ipc",
    "polars:LazyFrame.sink_parquet",
    aliases=["polars:LazyFrame.sink_csv", "polars:LazyFrame.sink_ndjson"],
)
def polars_sink(original: Function, self: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Let a query write remote files. One that runs later does so with polars' own client.

    Why: it takes a `Path` for local, and knows no cluster names and no `petreloss.conf`.
    """
    partitions = getattr(path, "_pl_partition_by", None)
    if not (location := _located(partitions.base_path if partitions else path)):
        return original(self, path, *args, **kwargs)

    def sink(target: str, options: dict[str, Any]) -> Any:
        if not partitions:
            return original(self, target, *args, **options)
        moved = copy.copy(path)
        moved._pl_partition_by = dataclasses.replace(partitions, base_path=target)
        return original(self, moved, *args, **options)

    if _has_own_client(location, kwargs):
        return sink(_own_url(location), kwargs)
    if not kwargs.get("lazy"):
        kwargs.pop("storage_options", None)
        with writable(location.path, folder=bool(partitions)) as local:
            return sink(local, kwargs)
    if unsent := polars_client.unsent_options(location):
        raise unsupported(location, f"lazy sinks with {' or '.join(unsent)}; leave out lazy=True")
    if not (options := polars_client.arguments(original, [location], kwargs)):
        raise unsupported(location, "lazy sinks under a private CA; leave out lazy=True")
    return sink(_plain_url(location), options)
