"""What the headers of an answer say about a file. No other header is believed, so none can make it a link."""

import re
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import NamedTuple

_CONTENT_RANGE = re.compile(r"bytes[ =]?(\d+)-(\d+)/(\d+|\*)", re.ASCII | re.IGNORECASE)
_SETTLED_SECONDS = 2  # a time counts whole seconds, so a file that has just changed may change again under the same one
_PACKED = (".gz", ".tgz", ".svgz")  # servers call these encoded, but the program wants the archive


class Answer(NamedTuple):
    start: int  # of the body in the file
    stop: int | None
    size: int | None  # of the whole file, once it is decoded
    is_range: bool
    encoding: str  # that is to be undone
    validator: str  # changes whenever the bytes do. Empty if the server gives nothing of the kind.
    modified: int  # seconds, or 0
    media_type: str


def answer_in(response: HTTPResponse, name: str) -> Answer:
    """`name` is the file's."""
    start, stop, size = 0, response.length, response.length
    if is_range := response.status == HTTPStatus.PARTIAL_CONTENT:
        if not (found := _CONTENT_RANGE.fullmatch(response.getheader("content-range", "").strip())):
            raise HTTPException
        start, stop, size = int(found[1]), int(found[2]) + 1, None if found[3] == "*" else int(found[3])
    encoding = response.getheader("content-encoding", "").lower().replace("x-gzip", "gzip")
    # S3 echoes `aws-chunked` from an upload, and people write a character set there.
    encoding = ",".join(re.findall(r"\b(?:gzip|deflate|br|zstd|compress)\b", encoding))
    if encoding == "gzip" and name.lower().endswith(_PACKED):
        encoding = ""
    modified = _seconds(response.getheader("last-modified", ""))
    validator = etag = response.getheader("etag", "")
    if not etag or etag.startswith("W/"):  # a weak one allows the bytes to differ
        is_settled = modified and _seconds(response.getheader("date", "")) - modified >= _SETTLED_SECONDS
        validator = f"{modified} {etag}" if is_settled else ""
    media_type = response.getheader("content-type", "").partition(";")[0].strip().lower()
    return Answer(start, stop, None if encoding else size, is_range, encoding, validator, modified, media_type)


def _seconds(text: str) -> int:
    try:
        return max(mktime_tz(parsed), 0) if (parsed := parsedate_tz(text)) else 0
    except (OverflowError, ValueError):
        return 0
