"""DuckDB reads and writes through our fsspec file system. It sends only URLs there, so other spellings become URLs."""

import os
import re
import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

import duckdb

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.native import copy_or_missing, locate_unless_url
from autopatch.features.petrel.tables.duckdb_sql import Use, with_file_names
from autopatch.storage.errors import unsupported
from autopatch.storage.fs.staging import editable, writable
from autopatch.storage.location import Location
from autopatch.storage.schemes import VENDOR_SCHEMES

_OURS = "autopatch"
_OF_HTTPFS = {"s3": "s3", "gcs": "gs", "r2": "r2"}  # the scheme for each type of secret
_OWN_CLIENT = re.compile(
    r"\b(?:set|pragma)\s+(?:\w+\s+)?s3_(?:access_key_id|endpoint)\b|\bsecret\b[^;]*\btype\s+'?(s3|gcs|r2)\b",
    re.IGNORECASE,
)
_CALL = compile("__call__()", __file__, "eval")
_FILE_KEYWORDS = ("path_or_buffer", "name", "file_glob", "file_globs")


def _register(connection: Any, name: str, *protocols: str) -> bool:
    """False if it was there."""
    if name in connection.list_filesystems():
        return False
    from autopatch.features.petrel.tables.duckdb_filesystem import serving

    connection.register_filesystem(serving(name, *protocols))
    return True


def _serve(connection: Any) -> None:
    """Ahead of their use, since a name may also come as a parameter or from a column."""
    if find_spec("fsspec") and _register(connection, _OURS, "petrel"):
        from autopatch.storage.configuration.serving import is_configured

        _register(connection, f"{_OURS}-s3", "s3", "s3a", "s3n")
        for scheme in filter(is_configured, VENDOR_SCHEMES):
            _register(connection, f"{_OURS}-{scheme}", scheme)


def _step_aside(connection: Any, scheme: str = "s3") -> None:
    """The program has chosen a server or keys for httpfs, which our configuration must not replace."""
    if f"{_OURS}-{scheme}" in connection.list_filesystems():
        connection.unregister_filesystem(f"{_OURS}-{scheme}")
    if find_spec("fsspec"):
        _register(connection, f"{_OURS}-without-{scheme}")  # serves nothing, and all the database's cursors see it


def _is_left_to_httpfs(connection: Any, location: Location) -> bool:
    is_withdrawn = f"{_OURS}-without-{location.scheme}" in connection.list_filesystems() or not find_spec("fsspec")
    return is_withdrawn and not location.cluster and location.scheme in _OF_HTTPFS.values()


def _located(name: Any) -> Location | None:
    location = locate_unless_url(name)
    return None if location and location.is_web else location


def _connection(kwargs: dict[str, Any]) -> Any:
    """That of one of the module's own functions."""
    default = duckdb.default_connection
    return kwargs.get("connection") or (default() if callable(default) else default)


def _url(connection: Any, name: Any, use: Use = Use.READ) -> Any:
    if isinstance(name, list | tuple):
        return type(name)(_url(connection, each) for each in name)
    if not (location := _located(name)):
        return name
    if use is Use.ATTACH:
        if name.startswith(":") or (
            name.startswith(f"{location.scheme}://") and _is_left_to_httpfs(connection, location)
        ):
            return name
        raise unsupported(location, "DuckDB databases to attach; use connect with read_only=True, or a local copy")
    if not find_spec("fsspec"):
        raise ImportError(f"DuckDB needs fsspec for {location.url}; run `pip install fsspec`")
    if _is_left_to_httpfs(connection, location):
        return location.url
    if location.scheme == "s3" and location.cluster:
        _register(connection, f"{_OURS}:{location.cluster}", f"{location.cluster}:s3", f"{location.cluster}:petrel")
    elif location.scheme != "s3":
        protocol = location.url.partition("://")[0]
        _register(connection, f"{_OURS}-{protocol}", protocol)
    # DuckDB takes httpfs's schemes for stores that discard a failed write. Under another it writes aside and renames.
    if use is Use.WRITE and location.scheme in _OF_HTTPFS.values():
        return location._replace(scheme="petrel").url if location.scheme == "s3" else f"{_OURS}://{location.url}"
    return location.url


def _as_caller(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """DuckDB finds the `frame` of `select * from frame` among its caller's variables, and that would be a patch."""
    caller = sys._getframe()
    while caller.f_back and caller.f_globals is globals():
        caller = caller.f_back
    return eval(_CALL, caller.f_globals, {**caller.f_locals, "__call__": partial(original, *args, **kwargs)})


def _query(connection: Any, original: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    _serve(connection)
    text = args[0] if args else kwargs.get("query")
    if not isinstance(text, str):
        return _as_caller(original, *args, **kwargs)
    for found in _OWN_CLIENT.finditer(text):
        _step_aside(connection, _OF_HTTPFS[(found[1] or "s3").lower()])
    if "'" in text or '"' in text:
        text = with_file_names(text, partial(_url, connection))
    if args:
        return _as_caller(original, text, *args[1:], **kwargs)
    return _as_caller(original, **kwargs | {"query": text})


def _read(connection: Any, original: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    _serve(connection)
    kwargs |= {key: _url(connection, kwargs[key]) for key in _FILE_KEYWORDS if key in kwargs}
    return original(*(_url(connection, each) for each in args[:1]), *args[1:], **kwargs)


@patch("duckdb:connect")
def duckdb_connect(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Give each connection our file system, and let it open a remote database read-only.

    Why: DuckDB would download httpfs, which knows no cluster names and no `petreloss.conf`.
    """
    given = dict(zip(("database", "read_only", "config"), args, strict=False)) | kwargs
    config = {str(key).lower(): str(value).lower() for key, value in (given.get("config") or {}).items()}
    database = given.get("database", "")
    if not (location := _located(database)) or not database or os.fspath(database).startswith(":"):
        connection = original(*args, **kwargs)
    elif given.get("read_only") or config.get("access_mode") == "read_only":
        with copy_or_missing(database) as path:
            connection = original(**given | {"database": path})
    else:
        raise unsupported(location, "DuckDB databases to write to; pass read_only=True, or copy a local one there")
    _serve(connection)
    if config.keys() & {"s3_access_key_id", "s3_endpoint"}:
        _step_aside(connection)
    return connection


@patch("duckdb:execute", "duckdb:executemany", "duckdb:from_query", "duckdb:query", "duckdb:sql")
def duckdb_query(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Let SQL name remote files in any spelling.

    Why: DuckDB opens in native code whatever is no URL.
    """
    return _query(_connection(kwargs), original, args, kwargs)


@patch(
    "duckdb:DuckDBPyConnection.execute",
    "duckdb:DuckDBPyConnection.executemany",
    "duckdb:DuckDBPyConnection.from_query",
    "duckdb:DuckDBPyConnection.query",
    "duckdb:DuckDBPyConnection.sql",
)
def duckdb_connection_query(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let a connection's SQL name remote files in any spelling.

    Why: DuckDB opens in native code whatever is no URL.
    """
    return _query(self, partial(original, self), args, kwargs)


@patch("duckdb:from_csv_auto", "duckdb:from_parquet", "duckdb:read_csv", "duckdb:read_json", "duckdb:read_parquet")
def duckdb_read(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Let DuckDB's functions read remote files in any spelling.

    Why: it opens in native code whatever is no URL.
    """
    return _read(_connection(kwargs), original, args, kwargs)


@patch(
    "duckdb:DuckDBPyConnection.from_csv_auto",
    "duckdb:DuckDBPyConnection.from_parquet",
    "duckdb:DuckDBPyConnection.read_csv",
    "duckdb:DuckDBPyConnection.read_json",
    "duckdb:DuckDBPyConnection.read_parquet",
)
def duckdb_connection_read(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let a connection's methods read remote files in any spelling.

    Why: it opens in native code whatever is no URL.
    """
    return _read(self, partial(original, self), args, kwargs)


@patch(
    "duckdb:DuckDBPyRelation.to_csv",
    "duckdb:DuckDBPyRelation.to_parquet",
    "duckdb:DuckDBPyRelation.write_csv",
    "duckdb:DuckDBPyRelation.write_parquet",
)
def duckdb_write(original: Function, self: Any, /, file_name: Any, *args: Any, **kwargs: Any) -> Any:
    """Let a relation write remote files, and folders of partitions.

    Why: it opens in native code whatever is no URL, and a relation does not tell its connection.
    """
    if not _located(file_name):
        return _as_caller(original, self, file_name, *args, **kwargs)
    is_folder = any(kwargs.get(each) for each in ("partition_by", "per_thread_output", "file_size_bytes"))
    # What is in the folder decides whether DuckDB refuses, and `overwrite` removes it.
    stage = editable if is_folder and not kwargs.get("append") else writable
    with stage(file_name, folder=is_folder) as path:
        return _as_caller(original, self, path, *args, **kwargs)
