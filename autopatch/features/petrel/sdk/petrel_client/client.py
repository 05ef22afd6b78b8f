"""The Petrel SDK's client, on autopatch's storage."""

import errno
import os
import shutil
from collections.abc import Iterator
from typing import IO, Any

from botocore.response import StreamingBody

from autopatch.base import log
from autopatch.storage.errors import ignoring, means_absent, warn_of_missing_bucket
from autopatch.storage.fs import files, local_copies, lookup, tree
from autopatch.storage.location import Location, locate
from autopatch.storage.stores.s3 import config, signing

_METHODS = {"get_object": "GET", "head_object": "HEAD", "put_object": "PUT", "delete_object": "DELETE"}


class Client:
    """Holds no connection, so it can be forked and pickled. Options for memcached and logging have no effect."""

    def __init__(self, conf_path: Any = None, *args: Any, **options: Any) -> None:
        self._conf = config.own_conf(os.fsdecode(conf_path)) if conf_path else ""

    def get(self, uri: Any, *, enable_stream: bool = False, **options: Any) -> Any:
        """The bytes, or a stream of them. None if there is no such file or the server refuses it."""
        location = self._locate(uri) if locate(uri) else None
        try:
            # Some programs read local files through the client too.
            file = files.open_file(location, "rb") if location else open(uri, "rb")  # noqa: SIM115
        except OSError as cause:
            if cause.errno == errno.EACCES and location and cause.filename == location.path:
                log.warning(f"petrel_client's get returns None in the bucket {location.bucket}: {cause.strerror}")
            elif means_absent(cause) or cause.errno == errno.EISDIR:
                warn_of_missing_bucket(cause)
            else:
                raise
            return None
        if enable_stream:
            return StreamingBody(file, None)
        with file:
            return file.read()

    Get = get

    def put(self, uri: Any, content: bytes | bytearray | memoryview | str | IO[bytes], **options: Any) -> int:
        """Returns the number of bytes written."""
        location = self._locate(uri)
        if hasattr(content, "read"):
            # Through the spool, because a stream cannot be read again if the upload fails.
            with local_copies.write_file(location) as path, open(path, "wb") as file:
                shutil.copyfileobj(content, file)
                return file.tell()
        data = memoryview(content.encode() if isinstance(content, str) else content).cast("B")
        local_copies.save(location, lambda stream: stream.write(data))
        return len(data)

    def contains(self, uri: Any) -> bool:
        return lookup.check(lookup.is_file, self._locate(uri))

    def isdir(self, uri: Any) -> bool:
        return lookup.check(lookup.is_folder, self._locate(uri))

    def list(self, uri: Any, page_size: int | None = None) -> Iterator[str]:
        """The names in a folder, those of folders with a final slash."""
        location = self._locate(uri)
        with ignoring(means_absent):
            for name, is_folder in tree.entries(location):
                yield name + "/" * is_folder

    def delete(self, uri: Any, **options: Any) -> None:
        location = self._locate(uri)
        with ignoring(means_absent):
            tree.remove_file(location)

    def generate_presigned_url(self, uri: Any, client_method: str = "get_object", expires_in: int = 3600) -> str:
        if client_method not in _METHODS:
            raise ValueError(f"client_method must be one of {', '.join(_METHODS)}, not {client_method!r}")
        return signing.presigned_url(_METHODS[client_method], self._locate(uri), expires_in)

    def _locate(self, uri: Any) -> Location:
        location = locate(uri)
        if not location:
            raise ValueError(f"{uri!r} is not a location such as s3://bucket/key or cluster:s3://bucket/key")
        return config.under_conf(location, self._conf) if self._conf else location
