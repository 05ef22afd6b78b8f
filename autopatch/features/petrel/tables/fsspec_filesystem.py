"""Buckets as an fsspec file system. Its names are whole URLs, so they stay remote when handed to `open`."""

import contextlib
import errno
import functools
import inspect
import io
import os
import shutil
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

import fsspec
from fsspec.spec import AbstractFileSystem

from autopatch.storage import fs
from autopatch.storage.errors import error, means_absent, unsupported, warn_of_missing_bucket
from autopatch.storage.fs.listing import Item, children, describe, located
from autopatch.storage.location import Location, locate, locate_url, remote_cwd
from autopatch.storage.schemes import S3_SPELLINGS, VENDOR_SCHEMES

# These only tune s3fs. Any other option may choose a server, an identity or an encryption key.
_TUNING = {
    "auto_mkdir", "block_size", "cache_regions", "default_block_size", "default_cache_type", "default_fill_cache",
    "listings_expiry_time", "max_concurrency", "max_paths", "use_listings_cache",
}  # fmt: skip
_FOR_HTTP = {"requote_redirect_url", "trust_env"}  # `client_kwargs` that datasets gives to every file system


def _url(path: Any, cluster: str = "", scheme: str = "s3", has_cwd: bool = True) -> Any:
    if isinstance(path, list):
        return [_url(each, cluster, scheme, has_cwd) for each in path]
    return located(path, cluster, scheme, has_cwd=has_cwd).url


def _as_dict(item: Item) -> dict[str, Any]:
    kind = "directory" if item.is_folder else "file"
    fields = {"name": item.location.url, "type": kind, "size": item.size, "mtime": item.mtime_ns / 1e9}
    return fields | {"ETag": item.etag} if item.etag else fields


def _by_name(entries: list[dict[str, Any]], kind: str, folder: str) -> dict[str, Any]:
    """A file that is listed as if it were a folder has the empty name."""
    return {each["name"].removeprefix(folder).strip("/"): each for each in entries if each["type"] == kind}


def _original(cluster: str, scheme: str, options: dict[str, Any], names: list[str]) -> Any:
    """The caller chose a server or an identity, which our configuration must not replace."""
    problem = f"autopatch cannot apply the storage options {', '.join(names)}"
    if cluster:
        raise ValueError(f"{problem} to the cluster {cluster!r}; put them in its section of petreloss.conf")
    if scheme in VENDOR_SCHEMES:
        try:
            theirs = inspect.unwrap(fsspec.get_filesystem_class)(scheme)
        except (ImportError, ValueError):
            raise ValueError(f"{problem} to {scheme}://; put them under [{scheme}] in petreloss.conf") from None
        return theirs(**options)
    try:
        from s3fs import S3FileSystem
    except ImportError:
        advice = "set the endpoint and keys in petreloss.conf or the AWS variables, or install s3fs to have it use them"
        raise ValueError(f"{problem}; {advice}") from None
    return S3FileSystem(**options)


class _Options(type(AbstractFileSystem)):  # type: ignore[misc]
    def __call__(cls, cluster: str = "", has_cwd: bool = False, scheme: str = "", **options: Any) -> Any:
        scheme = scheme or cls.protocol[0]
        given = {name for name, value in options.items() if value not in (None, {})}
        neutral = _TUNING | {"skip_instance_cache"} | (set() if options.get("anon") else {"anon"})
        if set(options.get("client_kwargs") or ()) <= _FOR_HTTP:
            neutral.add("client_kwargs")
        if names := sorted(given - neutral):
            return _original(cluster, scheme, options, names)
        return super().__call__(cluster=cluster, has_cwd=has_cwd, scheme=scheme)


class BucketFileSystem(AbstractFileSystem, metaclass=_Options):
    protocol: tuple[str, ...] = S3_SPELLINGS
    cachable = False  # it holds no connection, and a shared one would share its transaction

    def __init__(self, cluster: str = "", has_cwd: bool = False, scheme: str = "s3", **options: Any) -> None:
        super().__init__(**options)
        self.cluster, self.has_cwd, self.scheme = cluster, has_cwd, scheme
        self.__dict__["_strip_protocol"] = functools.partial(_url, cluster=cluster, scheme=scheme, has_cwd=has_cwd)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        return _url(path, scheme=cls.protocol[0])

    @classmethod
    def _get_kwargs_from_urls(cls, path: Any) -> dict[str, Any]:
        location = located(path, scheme=cls.protocol[0], has_cwd=True)
        options = {
            "cluster": location.cluster,
            "has_cwd": bool(remote_cwd) and not locate_url(path),
            "scheme": location.scheme != cls.protocol[0] and location.scheme,
        }
        return {name: value for name, value in options.items() if value}

    @classmethod
    def _parent(cls, path: Any) -> str:
        if not (
            location := (locate_url if remote_cwd else locate)(path)
        ):  # older versions ask this about the local target of a download too
            return os.path.dirname(os.fsdecode(path).rstrip("/"))
        return (location.parent if location.key else location._replace(bucket="")).url

    def unstrip_protocol(self, name: str) -> str:
        return self._at(name).url

    def _at(self, path: Any) -> Location:
        return located(path, self.cluster, self.scheme, has_cwd=self.has_cwd)

    # fsspec's own versions of the next four take an outage for an absence.

    def exists(self, path: Any, **kwargs: Any) -> bool:
        return fs.lookup.check(fs.lookup.exists, self._at(path))

    def isfile(self, path: Any) -> bool:
        return fs.lookup.check(fs.lookup.is_file, self._at(path))

    def isdir(self, path: Any) -> bool:
        return fs.lookup.check(fs.lookup.is_folder, self._at(path))

    def walk(
        self, path: Any, maxdepth: int | None = None, topdown: bool = True, on_error: Any = "omit", **kwargs: Any
    ) -> Iterator[Any]:
        """Not built on fsspec's, whose older versions hide every error."""
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        url = self._at(path).url
        try:
            entries = self.ls(url, detail=True)
        except OSError as cause:
            if on_error == "raise":
                raise
            (on_error if callable(on_error) else _omit_only_absence)(cause)
            return
        folders, files = (_by_name(entries, kind, url) for kind in ("directory", "file"))
        chosen, named = (folders, files) if kwargs.get("detail") else (list(folders), list(files))
        if topdown:
            yield url, chosen, named
        for name in chosen if maxdepth != 1 else ():  # the caller may have pruned them
            yield from self.walk(folders[name]["name"], maxdepth and maxdepth - 1, topdown, on_error, **kwargs)
        if not topdown:
            yield url, chosen, named

    def info(self, path: Any, **kwargs: Any) -> dict[str, Any]:
        return _as_dict(describe(self._at(path)))

    def ls(self, path: Any, detail: bool = False, **kwargs: Any) -> list[Any]:
        try:
            items = list(children(self._at(path)))
        except NotADirectoryError:
            items = [describe(self._at(path))]
        return [_as_dict(item) if detail else item.location.url for item in items]

    def modified(self, path: Any) -> datetime:
        return datetime.fromtimestamp(self.info(path)["mtime"], timezone.utc)

    def mkdir(self, path: Any, create_parents: bool = True, **kwargs: Any) -> None:
        (os.makedirs if create_parents else os.mkdir)(self._at(path).url)

    def makedirs(self, path: Any, exist_ok: bool = False) -> None:
        os.makedirs(self._at(path).url, exist_ok=exist_ok)

    def rmdir(self, path: Any) -> None:
        fs.tree.remove_folder(self._at(path))

    def rm_file(self, path: Any) -> None:
        fs.tree.remove_file(self._at(path))

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        if maxdepth is not None:
            for each in self.expand_path(path, recursive, maxdepth):
                if self.isfile(each):
                    self.rm_file(each)
            return
        for pattern in path if isinstance(path, list) else [path]:
            # A name such as `run[1]` means itself if it exists. Matches go deepest first, as they may nest.
            for each in [pattern] if self.exists(pattern) else reversed(self.expand_path(pattern)):
                remove = fs.tree.remove_tree if recursive and not self.isfile(each) else fs.tree.remove_file
                remove(self._at(each))

    def cp_file(self, path1: Any, path2: Any, **kwargs: Any) -> None:
        self.put_file(self._at(path1).url, path2)

    def put_file(self, lpath: Any, rpath: Any, callback: Any = None, mode: str = "overwrite", **kwargs: Any) -> None:
        target = self._at(rpath)
        if os.path.isdir(lpath):
            self.makedirs(rpath, exist_ok=True)
        elif mode == "create":
            with open(lpath, "rb") as source, open(target.url, "xb") as file:
                shutil.copyfileobj(source, file)
        else:
            shutil.copyfile(lpath, target.url)

    def pipe_file(self, path: Any, value: bytes, mode: str = "overwrite", **kwargs: Any) -> None:
        with self.open(path, "xb" if mode == "create" else "wb") as file:
            file.write(value)

    def mv(self, path1: Any, path2: Any, recursive: bool = False, maxdepth: int | None = None, **kwargs: Any) -> None:
        if isinstance(path1, list) or maxdepth is not None or not self.exists(path1):
            super().mv(path1, path2, recursive, maxdepth, **kwargs)
            return
        if os.fspath(path2).endswith("/"):
            self.makedirs(path2, exist_ok=True)
        shutil.move(self._at(path1).url, self._at(path2).url)

    def _open(self, path: Any, mode: str = "rb", autocommit: bool = True, **kwargs: Any) -> Any:
        location = self._at(path)
        if not autocommit and mode != "rb":
            if mode != "wb":
                raise unsupported(location, f"transactions in mode {mode!r}")
            return _Uncommitted(location)
        file: Any = fs.files.open_file(location, mode)
        file.path, file.fs = location.url, self
        if mode == "rb":
            file.size = file.raw.seek(0, os.SEEK_END)
            file.raw.seek(0)
        return file


# fsspec asks a class, not an instance, what a bare `bucket/key` means. They are globals so that they can be pickled.
OF_VENDOR = {
    scheme: _Options(
        f"{scheme.title()}FileSystem", (BucketFileSystem,), {"protocol": (scheme,), "__module__": __name__}
    )
    for scheme in VENDOR_SCHEMES
}
globals().update({each.__name__: each for each in OF_VENDOR.values()})


def _omit_only_absence(cause: OSError) -> None:
    if not means_absent(cause):
        raise cause
    warn_of_missing_bucket(cause)


class _Uncommitted(io.BufferedWriter):
    """A file of a transaction. It stays on this node until the transaction ends."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._upload = fs.local_copies.write_file(location)
        super().__init__(io.FileIO(self._upload.__enter__(), "w"))

    def commit(self) -> None:
        self.close()
        self._upload.__exit__(None, None, None)

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self.close()
        self._upload.__exit__(OSError, error(errno.ECANCELED, self._location), None)
