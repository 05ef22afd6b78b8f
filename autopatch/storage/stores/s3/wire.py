"""How S3 spells attributes, conditions, checksums and times."""

import base64
import errno
import hashlib
import time
from datetime import datetime
from email.utils import parsedate_to_datetime
from urllib.parse import quote

from autopatch.storage.errors import error
from autopatch.storage.location import Location
from autopatch.storage.stores.connections import Response
from autopatch.storage.stores.protocol import SECOND, Attributes, Body, Object

_META = "x-amz-meta-"
_CONTENT = ("content-type", "content-encoding", "content-language", "content-disposition", "cache-control")


def object_in(response: Response, location: Location) -> Object:
    headers = response.headers
    attributes = {name.replace(_META, "meta:", 1): headers[name] for name in headers if name.startswith(_META)}
    attributes |= {name: headers[name] for name in _CONTENT if name in headers}
    try:
        size = int(headers["content-range"].rpartition("/")[2] if response.status == 206 else headers["content-length"])
        uploaded_ns = _header_time_ns(headers["last-modified"])
        return Object(location, size, headers["etag"], uploaded_ns, attributes, clock_ns(response))
    except (KeyError, ValueError):
        raise not_s3(location) from None


def not_s3(location: Location) -> OSError:
    return error(errno.EPROTO, location, "the endpoint does not answer like an S3 server")


def clock_ns(response: Response) -> int:
    return _header_time_ns(response.headers["date"]) if "date" in response.headers else time.time_ns()


def _header_time_ns(text: str) -> int:
    return int(parsedate_to_datetime(text).timestamp()) * SECOND


def listed_time_ns(text: str) -> int:
    return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1000) * 10**6


def attribute_headers(attributes: Attributes) -> dict[str, str]:
    return {name.replace("meta:", _META, 1): value for name, value in attributes.items()}


def condition(expect: str | None) -> dict[str, str]:
    if expect:
        return {"If-Match": expect.strip('"')}  # Ceph takes the quotes for part of the ETag
    return {} if expect is None else {"If-None-Match": "*"}


def md5(body: Body) -> dict[str, str]:
    """The one checksum that AWS, MinIO and Ceph all verify."""
    return {"Content-MD5": base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()}


def copy_source(version: Object, *, pinned: bool = True) -> dict[str, str]:
    source = quote(f"/{version.location.bucket}/{version.location.key}")
    return {"x-amz-copy-source": source} | ({"x-amz-copy-source-if-match": version.etag} if pinned else {})
