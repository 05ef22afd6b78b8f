"""The Petrel SDK's client, on autopatch's storage."""

import contextlib
import errno
import hashlib
import io
import os
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import IO, Any

from botocore.response import StreamingBody

from autopatch.base import log
from autopatch.storage.cache import opening
from autopatch.storage.errors import NO_BUCKET, ignoring, kind_of, means_absent, warn_of_missing_bucket
from autopatch.storage.fs import files, leases, local_copies, lookup, tree
from autopatch.storage.location import Location, locate_bucket
from autopatch.storage.stores import objects, store_of
from autopatch.storage.stores.protocol import SECOND
from autopatch.storage.stores.s3 import config, signing
from autopatch.storage.stores.s3.store import S3Store

from .common import exception  # relative, so that these are the classes that a program imports

Content = bytes | bytearray | memoryview | str | IO[bytes]
Info = dict[str, Any]

_METHODS = {"get_object": "GET", "head_object": "HEAD", "put_object": "PUT", "delete_object": "DELETE"}
_RANGE = re.compile(r"(?:bytes=)?(\d+)-(\d*)")
_CHUNK = 2**20


class Client:
    """Holds no connection, so it can be forked and pickled. Options for memcached and logging have no effect."""

    def __init__(self, conf_path: Any = None, *args: Any, **options: Any) -> None:
        self._conf = config.own_conf(os.fsdecode(conf_path)) if conf_path else ""

    def get(self, uri: Any, **options: Any) -> Any:
        """The bytes, or a stream of them. None if there is no such file or the server refuses it."""
        return self.get_with_info(uri, **options)[0]

    def get_and_update(self, uri: Any, **options: Any) -> Any:
        return self.get(uri, **options | {"update_cache": True})

    Get, GetAndUpdate = get, get_and_update

    def get_with_info(
        self, uri: Any, *, enable_stream: bool = False, enable_etag: bool = False, range: str = "", **options: Any
    ) -> tuple[Any, Info | None]:
        """range: `FIRST-LAST` or `FIRST-`, as in HTTP."""
        location = self._locate(uri) if locate_bucket(uri) else None
        try:
            # Asked first: if the object is replaced meanwhile, an old ETag makes the caller fetch again.
            info = {"etag": _etag(location)} if location and enable_etag else {}
            # Some programs read local files through the client too.
            must_ask = enable_etag or options.get("no_cache") or options.get("update_cache")
            with opening.afresh() if must_ask else contextlib.nullcontext():
                file = files.open_file(location, "rb") if location else open(uri, "rb")  # noqa: SIM115
        except OSError as cause:
            if cause.errno == errno.EACCES and location and cause.filename == location.path:
                log.warning(f"petrel_client's get returns None in the bucket {location.bucket}: {cause.strerror}")
            elif means_absent(cause) or cause.errno == errno.EISDIR:
                warn_of_missing_bucket(cause)
            else:
                raise
            return None, None
        if range:
            with file:
                file = io.BytesIO(_piece(file, range))
        if enable_stream:
            return StreamingBody(file, None), info
        with file:
            return file.read(), info

    def put(self, uri: Any, content: Content, **options: Any) -> int:
        """Returns the number of bytes written."""
        return self.put_with_info(uri, content, **options)[0]

    def put_with_info(
        self, uri: Any, content: Content, *, enable_md5: bool = False, enable_etag: bool = False, **options: Any
    ) -> tuple[int, Info]:
        location, digest = self._locate(uri), hashlib.md5(usedforsecurity=False) if enable_md5 else None
        with _sdk_errors(missing=exception.NoSuchBucketError):
            size = _put(location, content, digest)
            info = {"etag": _etag(location)} if enable_etag else {}
        return size, info | ({"md5": digest.hexdigest()} if digest else {})

    def contains(self, uri: Any) -> bool:
        with _sdk_errors():
            return lookup.check(lookup.is_file, self._locate(uri))

    def isdir(self, uri: Any) -> bool:
        with _sdk_errors():
            return lookup.check(lookup.is_folder, self._locate(uri))

    def size(self, uri: Any) -> int:
        with _sdk_errors():
            return lookup.stat(self._locate(uri)).st_size

    def list(self, uri: Any, page_size: int | None = None) -> Iterator[str]:
        """The names in a folder, those of folders with a final slash."""
        location = self._locate(uri)
        with _sdk_errors(), ignoring(means_absent):
            for name, is_folder in tree.entries(location):
                yield name + "/" * is_folder

    def get_file_iterator(self, uri: Any) -> Iterator[tuple[str, Info]]:
        """`bucket/key` and its listing entry, for each file below a folder. Any other name is the start of keys."""
        location = self._locate(uri)
        with _sdk_errors(), ignoring(means_absent):
            if lookup.is_folder(location):
                pages = objects.pages(lookup.resolve(location), recursive=True)
            else:
                prefix = location.prefix if location.names_folder else location.key
                pages = store_of(location).pages(location, prefix, recursive=True, page_size=1000)
            for found, size, etag, uploaded_ns, *_ in (each for page in pages for each in page.objects):
                if found.name and not leases.is_lease(found.name):
                    time = datetime.fromtimestamp(uploaded_ns / SECOND, timezone.utc)
                    entry = {"Key": found.key, "Size": size, "ETag": etag, "LastModified": time}
                    yield f"{found.bucket}/{found.key}", entry

    def delete(self, uri: Any, **options: Any) -> None:
        location = self._locate(uri)
        with _sdk_errors(), ignoring(means_absent):
            tree.remove_file(location)

    def create_bucket(self, uri: Any, **options: Any) -> None:
        location = self._locate(uri)
        if location.key or not location.bucket:
            raise exception.InvalidBucketUriError(f"{uri!r} is not a bucket's location, such as s3://bucket")
        with _sdk_errors():
            S3Store().create_bucket(location)

    def generate_presigned_url(self, uri: Any, client_method: str = "get_object", expires_in: int = 3600) -> str:
        if client_method not in _METHODS:
            raise ValueError(f"client_method must be one of {', '.join(_METHODS)}, not {client_method!r}")
        return signing.presigned_url(_METHODS[client_method], self._locate(uri), expires_in)

    def set_count_disp(self, count_disp: int) -> None:
        """How often the SDK logs its statistics. We keep none."""

    def _locate(self, uri: Any) -> Location:
        if not (location := locate_bucket(uri)):
            shown = str(uri).partition("?")[0]  # a signed URL's query is a secret
            raise exception.InvalidS3UriError(f"{shown!r} is not a location such as [cluster:]s3://bucket/key")
        return config.under_conf(location, self._conf) if self._conf else location


def _put(location: Location, content: Content, digest: Any) -> int:
    if hasattr(content, "read"):
        # Through the spool, because a stream cannot be read again if the upload fails.
        with local_copies.write_file(location) as path, open(path, "wb") as file:
            while chunk := content.read(_CHUNK):
                file.write(chunk)
                if digest:
                    digest.update(chunk)
            return file.tell()
    data = memoryview(content.encode() if isinstance(content, str) else content).cast("B")
    local_copies.save(location, lambda stream: stream.write(data))
    if digest:
        digest.update(data)
    return len(data)


def _etag(location: Location) -> str:
    """Empty for a file that this process has not sent yet."""
    version = objects.head(lookup.resolve(location))
    return version.etag.strip('"') if version else ""


def _piece(file: IO[bytes], wanted: str) -> bytes:
    found = _RANGE.fullmatch(str(wanted))
    if not found or int(found[2] or found[1]) < int(found[1]):
        raise exception.RangeError(f"range must be FIRST-LAST or FIRST-, such as 0-99, not {wanted!r}")
    file.seek(first := int(found[1]))
    if not (piece := file.read(int(found[2]) - first + 1 if found[2] else -1)):
        raise exception.RangeError(f"the range {wanted} begins after the end of the file")
    return piece


@contextlib.contextmanager
def _sdk_errors(missing: type[OSError] = exception.NoSuchKeyError) -> Iterator[None]:
    """Programs catch these by the SDK's names."""
    try:
        yield
    except PermissionError as cause:
        raise exception.AccessDeniedError(cause.errno, cause.strerror, cause.filename) from None
    except FileNotFoundError as cause:
        kind = exception.NoSuchBucketError if kind_of(cause) == NO_BUCKET else missing
        raise kind(cause.errno, cause.strerror, cause.filename) from None
