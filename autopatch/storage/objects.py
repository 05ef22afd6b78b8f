"""S3's operations on single objects and on listings."""

import base64
import contextlib
import errno
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import unquote_plus
from xml.sax.saxutils import escape

from autopatch.storage.client import parse_xml, request
from autopatch.storage.connections import Body, Response
from autopatch.storage.errors import NOT_UNDERSTOOD, error, kind_of, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.workers import for_each

SECOND = 10**9
# Last-Modified counts whole seconds and changes on a rename. The name and the form are rclone's.
MTIME_HEADER = "x-amz-meta-mtime"
MOVED_HEADER = "x-amz-meta-autopatch-moved"  # on what stands in for a renamed log until it is deleted
LEASE_SECONDS = 30  # what a rename has not touched for this long was left by a dead process
_PAGE = 1000
_DELETE_THREADS = 4
_BATCH_WORK = 2**30  # deleting a thousand objects may take as long as copying this much
_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")


class Object(NamedTuple):
    """One version of an object."""

    location: Location
    size: int
    etag: str
    mtime_ns: int
    headers: Mapping[str, str]  # empty if it came from a listing


class Page(NamedTuple):
    objects: list[Object]
    folders: list[str]  # prefixes, with their final slash


def described_by(response: Response, location: Location) -> Object:
    headers = response.headers
    if MOVED_HEADER in headers:
        if age_of(headers) > LEASE_SECONDS:
            with contextlib.suppress(OSError):
                delete(location, headers["etag"])
        raise error(errno.ENOENT, location)
    try:
        size = int(headers["content-range"].rpartition("/")[2] if response.status == 206 else headers["content-length"])
        return Object(location, size, headers["etag"], _mtime_ns(headers), headers)
    except (KeyError, ValueError):
        raise error(errno.EPROTO, location, "the endpoint does not answer like an S3 server") from None


def _mtime_ns(headers: Mapping[str, str]) -> int:
    seconds, _, fraction = headers.get(MTIME_HEADER, "").partition(".")
    if seconds.isdecimal() and (fraction.isdecimal() or not fraction):
        return int(seconds + fraction[:9].ljust(9, "0"))
    return int(parsedate_to_datetime(headers["last-modified"]).timestamp()) * SECOND


def age_of(headers: Mapping[str, str]) -> float:
    """In seconds, by the server's clock alone."""
    return (parsedate_to_datetime(headers["date"]) - parsedate_to_datetime(headers["last-modified"])).total_seconds()


def time_ns_of(text: str) -> int:
    """A time as listings give it."""
    return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1000) * 10**6


def mtime_header(mtime_ns: int) -> dict[str, str]:
    return {MTIME_HEADER: f"{mtime_ns // SECOND}.{mtime_ns % SECOND:09d}"}


def md5_header(body: Body) -> dict[str, str]:
    """The one checksum that AWS, MinIO and Ceph all verify."""
    return {"Content-MD5": base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()}


def head(location: Location) -> Object | None:
    try:
        return described_by(request("HEAD", location), location)
    except OSError as cause:
        if means_no_object(cause):
            return None
        if cause.errno != errno.ERANGE:
            raise
    # The HEAD was refused for stale credentials, and the GET that asked why found an empty object.
    return described_by(request("HEAD", location), location)


def put_marker(folder: Location) -> None:
    """An empty object whose key ends in a slash stands for a folder, as in other S3 tools."""
    request("PUT", folder._replace(key=folder.prefix), headers=md5_header(b""))


def pages(folder: Location, *, recursive: bool, page_size: int = _PAGE, prefix: str | None = None) -> Iterator[Page]:
    """What is in a folder, its own marker included."""
    query = {"list-type": "2", "encoding-type": "url", "max-keys": str(page_size), "prefix": prefix or folder.prefix}
    if not recursive:
        query["delimiter"] = "/"
    while True:
        try:
            root = parse_xml(request("GET", folder, query, on_bucket=True), folder)
        except OSError as cause:
            if not means_no_object(cause):
                raise
            raise error(errno.EPROTO, folder, "the endpoint does not answer like an S3 server") from None
        decode = unquote_plus if root.findtext("EncodingType") == "url" else str
        page = Page([], [decode(each.findtext("Prefix", "")) for each in root.iterfind("CommonPrefixes")])
        for each in root.iterfind("Contents"):
            location = folder.at(decode(each.findtext("Key", "")))
            size, etag = int(each.findtext("Size", "0")), each.findtext("ETag", "")
            page.objects.append(Object(location, size, etag, time_ns_of(each.findtext("LastModified", "")), {}))
        if page.objects or page.folders:  # a server may send an empty page that is not the last
            yield page
        if root.findtext("IsTruncated") != "true":
            return
        if not (token := root.findtext("NextContinuationToken")):
            raise error(errno.EPROTO, folder, "the server cut a listing short; it must support ListObjectsV2")
        query["continuation-token"] = token


def everything_in(folder: Location) -> list[Object]:
    return [each for page in pages(folder, recursive=True) for each in page.objects]


def listed(location: Location) -> Object | None:
    """As a listing shows it: with the time of its upload, and finer than a second where the server keeps that."""
    page = next(pages(location, recursive=True, page_size=1, prefix=location.key), None)
    return page.objects[0] if page and page.objects[0].location.key == location.key else None


def bucket_names(root: Location) -> list[str]:
    return [each.findtext("Name", "") for each in parse_xml(request("GET", root), root).iter("Bucket")]


def delete(location: Location, expect: str = "") -> None:
    """With an ETag to `expect`, AWS raises ESTALE for another version. MinIO and Ceph 16 delete any."""
    try:
        request("DELETE", location, headers={"If-Match": expect} if expect else {})
    except OSError as cause:
        if expect and kind_of(cause) == NOT_UNDERSTOOD:
            delete(location)
        elif not means_no_object(cause):
            raise


def delete_many(locations: Sequence[Location]) -> None:
    """Objects of one bucket, a thousand to a request."""
    for_each(delete, [each for each in locations if _NOT_IN_XML.search(each.key)], _DELETE_THREADS)
    plain = [each for each in locations if not _NOT_IN_XML.search(each.key)]
    for_each(_delete_batch, [plain[at : at + _PAGE] for at in range(0, len(plain), _PAGE)], _DELETE_THREADS)


def _delete_batch(batch: Sequence[Location]) -> None:
    keys = "".join(f"<Object><Key>{escape(each.key)}</Key></Object>" for each in batch)
    body = f"<Delete><Quiet>true</Quiet>{keys}</Delete>".encode()
    response = request(
        "POST", batch[0], {"delete": ""}, md5_header(body), body, on_bucket=True, server_work=_BATCH_WORK
    )
    for failure in parse_xml(response, batch[0]).iterfind("Error"):
        delete(batch[0].at(failure.findtext("Key", "")))  # alone, it is retried or raises its own error
