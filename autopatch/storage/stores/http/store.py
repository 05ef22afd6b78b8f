"""The `Store` protocol as GET requests. HEAD is never used: a signature seldom covers it, and many servers refuse it.

A file is read in the best way that its server allows: in ranges, in one piece that is checked against the version that
was opened, or else as a `Snapshot` when it is opened.
"""

import errno
import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import Any, NoReturn, TypeVar

from autopatch.storage.errors import error, ignoring, unsupported
from autopatch.storage.location import Location
from autopatch.storage.stores.http import client
from autopatch.storage.stores.http.answers import Answer, answer_in
from autopatch.storage.stores.http.client import Final, Target
from autopatch.storage.stores.http.snapshots import Snapshot
from autopatch.storage.stores.protocol import SECOND, UNKNOWN_SIZE, Capabilities, Object, Page, Server, Store

_Result = TypeVar("_Result")
_PIECE = 2**18
_ENDLESS = ("multipart/x-mixed-replace", "text/event-stream")  # a camera, or a feed
_CAPABILITIES = Capabilities(largest_put=0, largest_copy=0, most_parts=0)
# The parameters of S3's, Google's, CloudFront's, Azure's, Alibaba's and Tencent's signatures
_SIGNATURE = re.compile(r"(?i)(x-(amz|goog|oss)-|q-)?signature|sig")
_OF_A_SIGNATURE = re.compile(
    r"(?i)x-(amz|goog)-.*|x-oss-(?!process).*|q-.*|signature|expires|policy|key-pair-id|\w*access(key)?id"
    r"|(x-\w+-)?security-token|sig|s[eiprstv]|sip|spr|srt|sk(oid|tid|[estv])"
)


@dataclass
class _Source:
    validator: str
    target: Target  # behind any redirects, so that each range does not go through them again


class HttpStore:
    def server(self, location: Location) -> Server:
        return Server(location.cluster, f"{location.scheme}://{location.bucket}", _CAPABILITIES)

    def describe_servers(self) -> list[dict[str, str]]:
        return []

    def head(self, location: Location) -> Object:
        answer, *_ = _open(location, 1, lambda response, _: client.drain(response))
        size = UNKNOWN_SIZE if answer.size is None else answer.size
        return Object(location, size, _etag(location, answer), answer.modified * SECOND)

    def get(self, location: Location, length: int) -> tuple[Object, bytes]:
        def read(response: HTTPResponse, answer: Answer) -> bytes | Snapshot | None:
            if answer.validator and answer.size is not None and not answer.start:
                wanted = min(length, answer.size)
                if (answer.stop or 0) >= wanted:
                    return _exactly(response, wanted)
            if answer.is_range and (answer.start, answer.stop) != (0, answer.size):
                return None
            return Snapshot(location, response, answer, length)

        answer, body, target = _open(location, length, read)
        if body is None:  # a part that cannot be joined to others
            answer, body, target = _open(location, None, read)
        if body is None:
            raise error(errno.EPROTO, location, f"{target.origin} sends a part of it when it is asked for all")
        time_ns = answer.modified * SECOND
        if isinstance(body, Snapshot):
            return Object(location, body.size, body.digest, time_ns, handle=body), body.first_block
        version = Object(location, answer.size or 0, _etag(location, answer), time_ns, has_ranges=answer.is_range)
        return version._replace(handle=_Source(answer.validator, target)), body

    def read(self, version: Object, piece: range, write: Callable[[int, memoryview], None]) -> None:
        if isinstance(source := version.handle, Snapshot):
            source.read(piece, write)
            return
        assert isinstance(source, _Source)
        location, first = version.location, client.target_of(version.location)

        def read(response: HTTPResponse) -> int:
            """Returns where it got to. Some servers cap a range."""
            answer = answer_in(response, location.name)
            if (answer.validator, answer.size) != (source.validator, version.size):
                raise Final(error(errno.ESTALE, location))
            stop = min(piece.stop, answer.stop or 0)
            if not answer.start <= piece.start < stop:
                raise HTTPException
            _copy(response, answer.start, range(piece.start, stop), write)
            return stop

        def ask(target: Target) -> int:
            stop, source.target = client.get(location, target, _range(piece) if version.has_ranges else {}, read)
            return stop

        while piece:
            stop = None
            if source.target != first:
                with ignoring(lambda cause: cause.errno != errno.ETIMEDOUT):  # a CDN's address soon expires
                    stop = ask(source.target)
            piece = range(stop or ask(first), piece.stop)

    def pages(
        self, folder: Location, prefix: str, *, recursive: bool, page_size: int, after: str = ""
    ) -> Iterator[Page]:
        raise unsupported(folder, "listings; name each file")

    def buckets(self, root: Location) -> list[str]:
        raise unsupported(root, "listings; name each file")

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        """The layers above ask `check_writable` first, so this is a last line of defence."""
        raise OSError(errno.EROFS, "a web address can only be read")

    put = copy = try_conditions = start_upload = abort_upload = empty_uploads = _refuse
    delete = delete_many = delete_version = purge = peek = _refuse


def _open(
    location: Location, length: int | None, read: Callable[[HTTPResponse, Answer], _Result]
) -> tuple[Answer, _Result, Target]:
    """Ask for the first bytes, or with no `length` for all."""

    def judge(response: HTTPResponse) -> tuple[Answer, _Result]:
        if (answer := answer_in(response, location.name)).media_type in _ENDLESS:
            raise Final(error(errno.ENOENT, location, "it is an endless stream, and no file"))
        return answer, read(response, answer)

    asked = client.target_of(location)
    try:
        (answer, result), target = client.get(location, asked, _range(range(length)) if length else {}, judge)
    except OSError as cause:
        if not length or cause.errno != errno.ERANGE:
            raise
        return _open(location, None, read)  # an empty file has no range
    if answer.media_type == "text/html" and target.is_folder_of(asked):
        raise error(errno.ENOENT, location, "it is a folder's index page, and no file")
    return answer, result, target


def _range(piece: range) -> dict[str, str]:
    return {"Range": f"bytes={piece.start}-{piece.stop - 1}"}


def _exactly(response: HTTPResponse, length: int) -> bytes:
    if len(content := response.read(length)) < length:
        raise IncompleteRead(b"")
    return content


def _copy(response: HTTPResponse, at: int, wanted: range, write: Callable[[int, memoryview], None]) -> None:
    """The body begins `at` that place in the file. A cache that lacks the file may answer a range with all of it."""
    buffer = memoryview(bytearray(min(_PIECE, wanted.stop - at)))
    while at < wanted.stop:
        if not (count := response.readinto(buffer[: (wanted.start if at < wanted.start else wanted.stop) - at])):
            raise IncompleteRead(b"")
        if at >= wanted.start:
            write(at, buffer[:count])
        at += count


def _etag(location: Location, answer: Answer) -> str:
    """It names the copy in the cache. A query may choose the file, but a signature only allows it to be read."""
    user, query = location.secret or ("", "")
    fields = [(each.partition("=")[0], each) for each in query.split("&") if each]
    is_signed = any(_SIGNATURE.fullmatch(name) for name, _ in fields)
    kept = [field for name, field in fields if not (is_signed and _OF_A_SIGNATURE.fullmatch(name))]
    return hashlib.sha256(ascii((answer.validator, user.partition(":")[0], kept)).encode()).hexdigest()


STORE: Store = HttpStore()
