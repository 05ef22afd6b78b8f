"""How S3 spells attributes, conditions, checksums and times."""

import base64
import errno
import hashlib
import re
import time
import zlib
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from xml.etree import ElementTree

from autopatch.storage.errors import error
from autopatch.storage.location import Location
from autopatch.storage.stores.connections import Response
from autopatch.storage.stores.protocol import (
    ENCRYPTION,
    KMS_KEY,
    SECOND,
    STANDARD,
    STORAGE_CLASS,
    Attributes,
    Body,
    Object,
    Written,
)
from autopatch.storage.stores.s3 import config, dialect

_META = "x-amz-meta-"
_CONTENT = ("content-type", "content-encoding", "content-language", "content-disposition", "cache-control", "expires")
_PLACEMENT = {
    STORAGE_CLASS: "x-amz-storage-class",
    ENCRYPTION: "x-amz-server-side-encryption",
    KMS_KEY: "x-amz-server-side-encryption-aws-kms-key-id",
}
_CONTROL = re.compile(rb"&#x([01]?[0-9a-fA-F]);")
_PRIVATE = 0x10FF00  # the first of some private-use characters


def object_in(response: Response, location: Location) -> Object:
    headers = response.headers
    attributes = {name.replace(_META, "meta:", 1): headers[name] for name in headers if name.startswith(_META)}
    attributes |= {name: headers[name] for name in _CONTENT if name in headers}
    attributes[STORAGE_CLASS] = headers.get("x-goog-storage-class", STANDARD)  # the usual class is not named
    attributes |= {name: headers[header] for name, header in _PLACEMENT.items() if header in headers}
    try:
        size = int(headers["content-range"].rpartition("/")[2] if response.status == 206 else headers["content-length"])
        uploaded_ns = _header_time_ns(headers["last-modified"])
        return Object(
            location, size, headers["etag"], uploaded_ns, attributes, clock_ns(response), version_in(response)
        )
    except (KeyError, ValueError):
        raise not_s3(location) from None


def version_in(response: Response) -> str:
    """Empty unless the bucket keeps versions. `null` is that of one which has stopped."""
    return "" if (version := response.headers.get("x-amz-version-id", "")) == "null" else version


def written(response: Response, etag: str) -> Written:
    return Written(etag, version_in(response))


def xml(body: bytes) -> ElementTree.Element | None:
    # Ceph echoes control characters, which XML forbids. They cross the parser as a private-use character's.
    body, odd = _CONTROL.subn(lambda found: b"&#x%x;" % (_PRIVATE + int(found[1], 16)), body)
    try:
        root = ElementTree.fromstring(body.lstrip())  # slow calls send spaces to keep the connection alive
    except ElementTree.ParseError:
        return None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        if odd and element.text:
            element.text = element.text.translate({_PRIVATE + code: code for code in range(32)})
    return None if root.tag.lower() == "html" else root


def not_s3(location: Location) -> OSError:
    return error(errno.EPROTO, location, "the endpoint does not answer like an S3 server")


def clock_ns(response: Response) -> int:
    return _header_time_ns(response.headers["date"]) if "date" in response.headers else time.time_ns()


@lru_cache(16)  # an answer's Date is mostly that of the last
def _header_time_ns(text: str) -> int:
    return int(parsedate_to_datetime(text).timestamp()) * SECOND


def listed_time_ns(text: str) -> int:
    return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1000) * 10**6


def attribute_headers(location: Location, attributes: Attributes) -> dict[str, str]:
    own = {name.replace("meta:", _META, 1): value for name, value in attributes.items() if name not in _PLACEMENT}
    return own | placement_headers(location, attributes)


def placement_headers(location: Location, attributes: Attributes) -> dict[str, str]:
    """The object's own class and encryption, or else the cluster's. A copy keeps neither unless it is told to."""
    cluster = config.cluster_of(location)
    encryption = attributes.get(ENCRYPTION, ""), attributes.get(KMS_KEY, "")
    # AWS reports AES256 for whatever was given no other, and a policy that demands KMS would refuse it.
    if encryption[0] in ("", "AES256") and cluster.server_side_encryption:
        encryption = cluster.server_side_encryption, cluster.kms_key_id
    storage_class = attributes.get(STORAGE_CLASS, cluster.storage_class)
    values = ("" if storage_class == STANDARD else storage_class, *encryption)
    return {header: value for header, value in zip(_PLACEMENT.values(), values, strict=True) if value}


def checksum(location: Location, body: Body) -> dict[str, str]:
    """MD5 is the one that AWS, MinIO and Ceph all verify. S3 Express refuses it."""
    if dialect.of(location).is_express:
        return crc32(body)
    return {"Content-MD5": base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()}


def for_trial(trial: Location) -> dict[str, str]:
    """The headers of an empty one."""
    return placement_headers(trial, {STORAGE_CLASS: STANDARD}) | checksum(trial, b"")


def crc32(body: Body) -> dict[str, str]:
    return {"x-amz-checksum-crc32": base64.b64encode(zlib.crc32(body).to_bytes(4, "big")).decode()}
