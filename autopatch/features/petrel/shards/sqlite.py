import os
import sqlite3
import weakref
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, quote, unquote

from autopatch.base import log
from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.errors import means_absent, warn_of_missing_bucket
from autopatch.storage.fs.strays import before_creating
from autopatch.storage.location import Location, locate

if TYPE_CHECKING:
    from autopatch.storage.writes.database_draft import Handle

_FACTORY_AT, _URI_AT = 4, 6  # among the arguments after the first


@patch("sqlite3.dbapi2:connect", aliases=["sqlite3:connect"])
def sqlite_connect(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Let sqlite3 use a remote database through a local copy, whose commits are uploaded at `close` and at exit.

    Why: it opens the path in native code.
    """
    database, rest = args[0] if args else kwargs.get("database"), args[1:]
    path, query = _parse(database, is_uri=rest[_URI_AT] if len(rest) > _URI_AT else kwargs.get("uri"))
    if not (location := locate(path)):
        if path and not query:
            before_creating(path)
        return original(*args, **kwargs)

    factory = rest[_FACTORY_AT] if len(rest) > _FACTORY_AT else kwargs.get("factory", sqlite3.Connection)

    def connect(local: str, factory: Any, options: str = query) -> Any:
        name = f"file:{quote(local)}?{options}" if options else local
        given = {key: value for key, value in kwargs.items() if key != "database"}
        positional = list(rest)
        for keyword, at, value in (("factory", _FACTORY_AT, factory), ("uri", _URI_AT, True if options else None)):
            if value and at < len(positional):
                positional[at] = value
            elif value:
                given[keyword] = value
        return original(name, *positional, **given)

    options = parse_qs(query)
    mode = options.get("mode", ["ro" if "immutable" in options or location.is_web else "rwc"])[-1]
    try:
        _warn_of_wal(location)
        if mode != "ro":
            factory = _with_upload(factory)
            handle = fs.working_copies.check_out_database(location, "sqlite", create=mode == "rwc")
        elif isinstance(factory, type) and (joined := fs.working_copies.join_database(location)):
            factory, handle = _with_upload(factory), joined
        else:
            with fs.local_copies.read_file(location) as cached:
                return connect(cached, factory, f"{query}&mode=ro&immutable=1")  # no journal beside the cache's file
    except OSError as cause:
        if not (means_absent(cause) or isinstance(cause, IsADirectoryError)):
            raise
        warn_of_missing_bucket(cause)
        raise sqlite3.OperationalError("unable to open database file") from cause
    try:
        connection = connect(handle.path, factory)
    except BaseException:
        handle.cancel()
        raise
    vars(connection)["_autopatch_handle"] = handle
    handle.end_transaction = partial(_disconnect, weakref.ref(connection))
    return connection


def _parse(database: Any, *, is_uri: object) -> tuple[str | None, str]:
    """The path, if it names a file, and the query of a URI."""
    try:
        path, query = os.fsdecode(database), ""
    except TypeError:
        return None, ""
    if is_uri and path.startswith("file:"):
        path, _, query = path.removeprefix("file:").partition("#")[0].partition("?")
        path = unquote(path.removeprefix("//localhost"))
    options = parse_qs(query)
    is_in_memory = path in ("", ":memory:") or "memory" in options.get("mode", ()) or "memdb" in options.get("vfs", ())
    return None if is_in_memory else path, query


def _warn_of_wal(location: Location) -> None:
    with fs.lookup.if_allowed_to_list():
        if location.key and (wal := fs.lookup.entry_at(location.at(location.key + "-wal"))) and wal.size:
            log.warning(f"{wal.location.url} is not read, so commits may be missing; checkpoint it on a disk")


@cache
def _with_upload(factory: Any) -> type:
    if not (isinstance(factory, type) and issubclass(factory, sqlite3.Connection)):
        raise TypeError("for a database in a bucket, `factory` must be a subclass of sqlite3.Connection")
    own = () if factory is sqlite3.Connection else (factory,)
    return type(factory.__name__, (_Uploading, *own, _RollingBack), {"__module__": factory.__module__})


class _RollingBack(sqlite3.Connection):
    """SQLite would keep the transaction for as long as a cursor has rows left.

    This class and the next use no global name, because a finalizer may run after this module has been emptied.
    """

    _autopatch_error = sqlite3.Error

    def close(self) -> None:
        try:
            if self.in_transaction:
                super().execute("ROLLBACK")
        except self._autopatch_error:  # it is closed already, or `close` raises the same
            pass
        super().close()


class _Uploading(sqlite3.Connection):
    _autopatch_handle: "Handle | None" = None

    def close(self) -> None:
        super().close()
        if self._autopatch_handle:
            self._autopatch_handle.close()

    def __del__(self) -> None:
        try:
            if finalize := getattr(super(), "__del__", None):
                finalize()
        finally:
            if self._autopatch_handle:
                if self._autopatch_handle.is_ours():
                    self._autopatch_disconnect()
                self._autopatch_handle.close(unattended=True)

    def _autopatch_disconnect(self, close: Function = _RollingBack.close, error: Any = sqlite3.Error) -> None:
        """Without the program's own `close`, which might commit."""
        try:  # noqa: SIM105
            close(self)
        except error:  # it is another thread's, and closes when it is freed
            pass


def _disconnect(reference: "weakref.ref[_Uploading]") -> None:
    """Closed and not just rolled back, so that a finalizer's `commit` fails aloud."""
    if (connection := reference()) is not None:
        connection._autopatch_disconnect()
