"""Pooled HTTP connections that never gather a large body in memory.

There is no lock here, because a signal handler or a finalizer may start a request in the middle of another.
"""

# From Python 3.13, `datetime` fails or crashes once `_datetime` has been collected at shutdown. The fork handler below
# keeps our globals, and so this import, alive for the last finalizers.
import _datetime  # type: ignore[import-not-found]  # noqa: F401
import contextlib
import errno
import http.client
import io
import re
import ssl
from collections import deque
from collections.abc import Callable, Mapping
from functools import cache
from http import HTTPStatus
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from botocore.httpsession import get_cert_path

from autopatch.base import forks
from autopatch.base.originals import os
from autopatch.storage.stores import proxies
from autopatch.storage.stores.protocol import Body

_Result = TypeVar("_Result")
_CONNECT_SECONDS = 4
_MOST_IDLE = 64
_MOST_POOLS = 64  # a dataset of web addresses has more hosts than a process has descriptors
_PIECE = 2**18  # stays in the processor's cache between the socket and the file
_PLAIN_HEAD = re.compile(rb"HTTP/1\.1 [2-5][^\r\n]*\r\n(?:[\w.-]+:[^\r\n]*\r\n)*\r\n")
_FRAMING = ("content-length:", "transfer-encoding:", "connection:")


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # lower-case names
    body: bytes
    resent: bool = False  # the server may have got the request more than once


class Sink(NamedTuple):
    """Where the body of a known version goes, piece by piece. After a failure it is written again from the start."""

    etag: str
    length: int
    write: Callable[[int, memoryview], None]  # is given the piece's offset


class _Answer(http.client.HTTPResponse):
    """`http.client` parses headers as an email's, which is dear for a small file, so it is given only a few."""

    fields: dict[str, str] | None = None  # by lower-case name

    def begin(self) -> None:
        file = self.fp
        if not (plain := _PLAIN_HEAD.match(file.peek())):  # it has not all arrived, or is unusual
            return super().begin()
        status, *lines = file.read(plain.end()).decode("latin-1").split("\r\n")[:-2]
        self.fields = {name.lower(): value.lstrip(" \t") for name, _, value in (line.partition(":") for line in lines)}
        framing = [line for line in lines if line.lower().startswith(_FRAMING)]
        self.fp = io.BytesIO("\r\n".join([status, *framing, "\r\n"]).encode("latin-1"))  # type: ignore[assignment]
        try:
            super().begin()
        finally:
            self.fp = file


class Pool:
    def __init__(self, origin: str, verify: bool | str) -> None:
        self._idle: deque[http.client.HTTPConnection] = deque()
        self._origin, self._verify = urlsplit(origin), verify
        self._tls = _tls_context(verify) if self._origin.scheme == "https" else None
        self._proxy = proxies.proxy_for(self._origin)

    def send(
        self, method: str, target: str, headers: Mapping[str, str], body: Body, into: Sink | None, timeout: float
    ) -> Response:
        response, resent = self.exchange(
            method, target, headers, body, lambda answer: _read(answer, into), timeout, _Answer
        )
        return response._replace(resent=True) if resent else response

    def exchange(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: Body,
        read: Callable[[http.client.HTTPResponse], _Result],
        timeout: float,
        answer_class: type[http.client.HTTPResponse] = http.client.HTTPResponse,
    ) -> tuple[_Result, bool]:
        """What `read` makes of the answer, and whether the request was sent again. It may leave the body unread."""
        if self._proxy and not self._tls:
            target, headers = self._origin.geturl() + target, {**headers, **self._proxy.headers}
        resent = False
        while True:
            try:
                connection, reused = self._idle.pop(), True
            except IndexError:
                connection, reused = self._connect(), False
            try:
                if connection.sock.gettimeout() != timeout:  # setting it is a system call
                    connection.sock.settimeout(timeout)
                try:
                    connection.response_class = answer_class
                    answer = _ask(connection, method, target, headers, body)
                except (ConnectionError, ssl.SSLEOFError):
                    if not reused:
                        raise
                    connection.close()  # the server had dropped it while it was idle
                    resent = True
                    continue
                with answer:
                    result = read(answer)
                    is_read = answer.isclosed()
            except BaseException:
                connection.close()
                raise
            # After a refusal the server may not have read the body.
            if answer.will_close or not is_read or (body and answer.status >= 300) or len(self._idle) >= _MOST_IDLE:
                connection.close()
            else:
                self._idle.append(connection)
            return result, resent

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()

    __del__ = close

    def _connect(self) -> http.client.HTTPConnection:
        address = self._proxy.address if self._proxy else self._origin.netloc.rpartition("@")[2]
        connection: http.client.HTTPConnection
        if self._proxy and self._proxy.has_tls:
            connection = proxies.SecureProxyConnection(
                self._proxy, self._origin, _tls_context(self._verify), _CONNECT_SECONDS
            )
        elif self._tls:
            connection = http.client.HTTPSConnection(address, timeout=_CONNECT_SECONDS, context=self._tls)
            if self._proxy:
                connection.set_tunnel(self._origin.netloc, headers=self._proxy.headers)
        else:
            connection = http.client.HTTPConnection(address, timeout=_CONNECT_SECONDS)
        connection.connect()
        return connection


def _ask(
    connection: http.client.HTTPConnection, method: str, target: str, headers: Mapping[str, str], body: Body
) -> http.client.HTTPResponse:
    # A server that refuses a request may hang up before the body is sent. Its answer says why.
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        if len(body) > _PIECE:  # the timeout covers a whole `sendall`, and is meant for a stall
            pieces = (memoryview(body)[at : at + 4 * _PIECE] for at in range(0, len(body), 4 * _PIECE))
            connection.request(method, target, pieces, {**headers, "Content-Length": str(len(body))})
        else:
            connection.request(method, target, body or None, headers)
    return connection.getresponse()


def _read(answer: http.client.HTTPResponse, into: Sink | None) -> Response:
    headers = getattr(answer, "fields", None) or {name.lower(): value for name, value in answer.getheaders()}
    if into is None or answer.status not in (200, 206) or "etag" not in headers:
        return Response(answer.status, headers, answer.read())
    if headers.get("etag") != into.etag:  # a server that ignores If-Match
        return Response(HTTPStatus.PRECONDITION_FAILED, headers, b"")
    if answer.length not in (None, into.length):
        raise http.client.HTTPException(f"asked for {into.length} bytes, and was offered {answer.length}")
    buffer, filled = memoryview(bytearray(min(_PIECE, into.length))), 0
    while filled < into.length and (count := answer.readinto(buffer[: into.length - filled])):
        into.write(filled, buffer[:count])
        filled += count
    if filled < into.length or answer.read(1):
        raise http.client.HTTPException(f"the body ended after {filled} of {into.length} bytes")
    return Response(answer.status, headers, b"")


@cache
def _tls_context(verify: bool | str) -> ssl.SSLContext:
    if isinstance(verify, str):
        is_folder = os.path.isdir(verify)
        try:
            return ssl.create_default_context(capath=verify) if is_folder else ssl.create_default_context(cafile=verify)
        except OSError as cause:
            raise ssl.SSLCertVerificationError(f"cannot read the CA bundle {verify}: {cause.strerror}") from None
    context = ssl.create_default_context()
    if verify:
        context.load_verify_locations(get_cert_path(True))  # a slim image may have no certificates of its own
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


_pools: dict[tuple[str, bool | str], Pool] = {}


def errno_of(cause: Exception) -> int:
    """For a request that got no whole answer."""
    if isinstance(cause, ConnectionError):
        return cause.errno or errno.ECONNRESET
    return errno.ETIMEDOUT if isinstance(cause, TimeoutError) else errno.EIO


def pool_for(origin: str, verify: bool | str) -> Pool:
    if pool := _pools.get((origin, verify)):
        return pool
    for oldest in list(_pools)[: 1 - _MOST_POOLS]:
        _pools.pop(oldest, None)  # it closes when its last request has ended
    return _pools.setdefault((origin, verify), Pool(origin, verify))


def _drop_inherited() -> None:
    _pools.clear()  # closing the child's descriptors leaves the parent's connections open
    _tls_context.cache_clear()


forks.in_child(_drop_inherited)
