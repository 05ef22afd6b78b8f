import contextlib
import functools
import os
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import lmdb

from autopatch.base.scratch import scratch_folder
from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.slots import force_attribute
from autopatch.engine.wrapper import unpatched
from autopatch.features.petrel.shards.finalizers import until_finalizing
from autopatch.storage import fs
from autopatch.storage.errors import means_absent, warn_of_missing_bucket
from autopatch.storage.fs.staging import writable
from autopatch.storage.location import Location, locate

if TYPE_CHECKING:
    from autopatch.storage.writes.database_draft import Handle

_DATA, _LOCK = "data.mdb", "lock.mdb"
_PARAMETERS = ("path", "map_size", "subdir", "readonly", "metasync", "sync", "map_async", "mode", "create")


class _Remote(NamedTuple):
    path: str
    handle: "Handle | None"  # None if it reads the cache's file
    reference: object  # its callback runs only while it lives


_environments: dict[int, _Remote] = {}


@patch("lmdb:open", aliases=["lmdb:Environment"])
def lmdb_open(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Let lmdb use a remote database through a local copy, whose commits are uploaded at `close` and at exit.

    Why: it opens and maps the path in native code.
    """
    given = dict(zip(_PARAMETERS, args, strict=False)) | kwargs
    if not (location := locate(given.get("path"))):
        return original(*args, **kwargs)
    has_folder = given.get("subdir", True)
    data = location.child(_DATA)._replace(path=location.path) if has_folder else location

    def open_at(file: str, folder: str) -> Any:
        """LMDB puts its lock file beside the name that it is given."""
        link = os.path.join(folder, _DATA)
        with contextlib.suppress(FileExistsError):
            os.symlink(file, link)
        path = folder if has_folder else link
        return original(path, *args[1:], **kwargs) if args else original(**kwargs | {"path": path})

    with _errors_of_lmdb(location):
        if given.get("readonly"):
            handle = fs.working_copies.join_database(data)
        else:
            if has_folder and not given.get("create", True) and not fs.lookup.is_folder(location):
                fs.lookup.stat(location._replace(names_folder=True))
            handle = fs.working_copies.check_out_database(data, "lmdb", create=True)
        if not handle:
            with fs.local_copies.read_file(data) as cached, scratch_folder() as scratch:
                return _watched(open_at(cached, scratch), location, None)
    try:
        if not os.path.getsize(handle.path):
            _create_lock_file(location.child(_LOCK) if has_folder else location.at(location.key + "-lock"), given)
        return _watched(open_at(handle.path, os.path.dirname(handle.path)), location, handle)
    except BaseException:
        handle.cancel()
        raise


def _create_lock_file(location: Location, given: dict[str, Any]) -> None:
    """Scripts look for it and copy it. Its content means nothing to another node, so it stays empty."""
    if given.get("lock", True):
        fs.files.open_file(location, "wb").close()


@contextlib.contextmanager
def _errors_of_lmdb(location: Location) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        if not (means_absent(cause) or isinstance(cause, IsADirectoryError)):
            raise
        warn_of_missing_bucket(cause)
        raise lmdb.Error(f"{os.fsdecode(location.path)}: {cause.strerror}") from None


def _watched(environment: Any, location: Location, handle: "Handle | None") -> Any:
    key, environments = id(environment), _environments

    def dropped(reference: object) -> None:
        del environments[key]
        if handle:
            handle.close(unattended=True)

    environments[key] = _Remote(os.fsdecode(location.path), handle, weakref.ref(environment, dropped))
    return environment


def _close(original: Function, self: Any, /, *args: Any) -> Any:
    result = original(self, *args)
    if (remote := _environments.get(id(self))) and remote.handle:
        remote.handle.close()
    return result


def _path(original: Function, self: Any, /) -> Any:
    local = original(self)
    return remote.path if (remote := _environments.get(id(self))) else local


def _copy(original: Function, self: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    with writable(path, folder=self.flags()["subdir"]) as local:
        return original(self, local, *args, **kwargs)


@setup("lmdb")
def lmdb_environment() -> Iterator[None]:
    """Upload a remote database when it is closed, name it by its location, and let `copy` write to a bucket.

    Why: these methods are native, and know only the local copy.
    """
    kind = unpatched(lmdb.Environment)
    patches: dict[str, Function] = {"close": _close, "__exit__": _close, "path": _path, "copy": _copy}
    originals = {name: vars(kind)[name] for name in patches}
    for name, function in patches.items():
        force_attribute(kind, name, _method(until_finalizing(function), originals[name]))
    yield
    for name, original in originals.items():
        force_attribute(kind, name, original)


def _method(function: Function, original: Function) -> Function:
    return functools.wraps(original)(lambda *args, **kwargs: function(original, *args, **kwargs))
