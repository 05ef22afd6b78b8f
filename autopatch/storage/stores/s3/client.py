"""One S3 request: signed by botocore, retried with backoff, and turned into a disk's error if it fails."""

import copy
import errno
import http.client
import random
import re
import ssl
import time
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

from autopatch.base import log
from autopatch.storage.errors import BAD_CREDENTIALS, NO_BUCKET, NOT_UNDERSTOOD, RESENT, error
from autopatch.storage.location import Location
from autopatch.storage.stores.connections import Response, Sink, pool_for
from autopatch.storage.stores.protocol import Body
from autopatch.storage.stores.s3 import config, signing
from autopatch.storage.stores.s3.config import Cluster

_LONGEST_KEY = 1024
_STALL_SECONDS = 30
_SLOWEST_SERVER = 10 * 2**20  # bytes a second; it may be silent while it copies or joins gigabytes
_LONGEST_PAUSE = 20
# An endpoint that has never answered is more likely mistyped than restarting, so it gets little patience.
_UNTRIED_SECONDS = 2
_UNTRIED_STALL_SECONDS = 8

_BUCKET_NAME = re.compile(r"[\w.:-]{1,255}", re.ASCII)  # Ceph allows more than AWS, `tenant:bucket` too
_REGION_NAME = re.compile(r"[\w-]+", re.ASCII)
_CONTROL = re.compile(rb"&#x([01]?[0-9a-fA-F]);")
_RESULT = re.compile(rb"<(\w+:)?(List|InitiateMultipartUpload)\w*(Result|Response|Output)\b")
_PRIVATE = 0x10FF00  # the first of some private-use characters
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_NOT_S3 = "NotS3"  # our own code, for a gateway that answers while the server behind it is away
_TRANSIENT_CODES = (
    _NOT_S3,
    "BadDigest",
    "IncompleteBody",
    "InternalError",
    "OperationAborted",
    "RequestTimeout",
    "SlowDown",
    "XAmzContentChecksumMismatch",
)
# How often to read the credentials afresh. Whatever renews a token may be a little late.
_RELOADS = {
    **dict.fromkeys(("InvalidAccessKeyId", "InvalidToken", "InvalidTokenId", "SignatureDoesNotMatch"), 1),
    **dict.fromkeys(("ExpiredToken", "TokenRefreshRequired"), 3),
}
_ERRNO_OF_STATUS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 412: errno.ESTALE, 416: errno.ERANGE}
_ERRNO_OF_CODE = {
    "ConditionalRequestConflict": errno.ESTALE,
    "EntityTooLarge": errno.EFBIG,
    "KeyTooLongError": errno.ENAMETOOLONG,
    "NoSuchUpload": errno.ECANCELED,
    "PreconditionFailed": errno.ESTALE,
    "QuotaExceeded": errno.EDQUOT,
    "XMinioAdminBucketQuotaExceeded": errno.EDQUOT,
    "XMinioInvalidObjectName": errno.ENAMETOOLONG,
    "XMinioStorageFull": errno.ENOSPC,
}

_answered: set[str] = set()  # endpoints that have answered in S3's form
_public: set[str] = set()  # endpoints that have served an anonymous request
_bucket_homes: dict[tuple[str, str], tuple[str, str]] = {}  # endpoint and region, where they are not the cluster's
_jitter = random.SystemRandom()  # the global generator's stream is the program's


class _Refusal(NamedTuple):
    status: int
    code: str
    message: str
    region: str | None


def request(
    method: str,
    location: Location,
    query: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    body: Body = b"",
    *,
    into: Sink | None = None,
    on_bucket: bool = False,
    server_work: int | None = None,
    attempts: int | None = None,
) -> Response:
    """Returns only a success.

    on_bucket: address the bucket; the key serves errors only.
    server_work: the bytes that the server must copy or join before it answers.
    """
    _check_names(location)
    started, attempt, reloads, moved, resent = time.monotonic(), 0, 0, False, False
    while True:
        cluster = config.cluster_of(location)
        tried = cluster.endpoint in _answered
        timeout = (_STALL_SECONDS if tried else _UNTRIED_STALL_SECONDS) + (server_work or 0) / _SLOWEST_SERVER
        try:
            origin, target, signed = _prepare(cluster, method, location, on_bucket, query or {}, headers or {})
            response = pool_for(origin, cluster.verify).send(method, target, signed, body, into, timeout)
        except ssl.SSLCertVerificationError as cause:
            raise _untrusted(cluster, location, cause) from None
        except config.AWS_ERRORS as cause:
            if isinstance(cause, RuntimeError) and "expired" not in str(cause):
                raise
            config.forget(location)
            failure = error(errno.EACCES, location, f"cannot get credentials: {cause}", BAD_CREDENTIALS)
        except (OSError, http.client.HTTPException) as cause:
            failure = _unreachable(cluster, location, cause)
        else:
            resent = resent or response.resent or attempt > 0
            refusal = _refusal(response, method, query or {}, slow=server_work is not None)
            if not refusal or refusal.code != _NOT_S3:
                _answered.add(cluster.endpoint)
            if refusal is None:
                if not cluster.credentials:
                    _public.add(cluster.endpoint)
                return response._replace(resent=True) if resent else response
            if not moved and _follow_to_region(cluster, location, refusal):
                moved = True
                continue
            if reloads < _reloads_for(cluster, refusal):
                time.sleep(reloads)
                reloads += 1
                config.forget(location)
                continue
            if method == "HEAD" and (refusal.status in (400, 403) or refusal.code == _NOT_S3):
                # An answer to HEAD has no body to give the reason in.
                return request("GET", location, query, {**(headers or {}), "Range": "bytes=0-0"})
            failure = _refused(cluster, location, refusal, resent)
            if refusal.status not in _TRANSIENT_STATUSES and refusal.code not in _TRANSIENT_CODES:
                break
        attempt += 1
        mistyped = cluster.endpoint not in _answered and time.monotonic() - started > _UNTRIED_SECONDS
        if mistyped or attempt >= (attempts or cluster.attempts):
            break
        log.info(f"trying again: {failure}")
        time.sleep(min(0.1 * 2**attempt, _LONGEST_PAUSE) * _jitter.uniform(0.5, 1))
    # Raised itself, it would form a cycle with this frame, which keeps the program's frames and their files alive.
    raise copy.copy(failure)


def parse_xml(response: Response, location: Location) -> ElementTree.Element:
    """The body's root element, with the namespace taken off every tag."""
    root = _xml(response.body)
    if root is None:
        endpoint = config.cluster_of(location).endpoint
        raise error(errno.EPROTO, location, f"{endpoint} does not answer like an S3 server")
    return root


def _xml(body: bytes) -> ElementTree.Element | None:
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


def _check_names(location: Location) -> None:
    if location.bucket and not _BUCKET_NAME.fullmatch(location.bucket):
        raise error(errno.ENOENT, location, f"{location.bucket!r} is not a bucket name", NO_BUCKET)
    try:
        length = len(location.key.encode())
    except UnicodeEncodeError:
        raise error(errno.EILSEQ, location, "a key must be valid UTF-8") from None
    if length > _LONGEST_KEY:
        raise error(errno.ENAMETOOLONG, location, f"a key holds at most {_LONGEST_KEY} bytes")


def _home(cluster: Cluster, location: Location) -> tuple[str, str]:
    return _bucket_homes.get((cluster.endpoint, location.bucket), (cluster.endpoint, cluster.region))


def _prepare(
    cluster: Cluster,
    method: str,
    location: Location,
    on_bucket: bool,
    query: Mapping[str, str],
    headers: Mapping[str, str],
) -> tuple[str, str, dict[str, str]]:
    endpoint, region = _home(cluster, location)
    origin, target = signing.origin_and_path(cluster, endpoint, location.bucket, "" if on_bucket else location.key)
    if query:
        target += "?" + "&".join(f"{name}={quote(value, safe='')}" for name, value in query.items())
    headers = {**headers, "Host": urlsplit(origin).netloc, "User-Agent": "autopatch"}
    if cluster.credentials:
        headers |= signing.signature_headers(cluster, region, method, origin + target, headers)
    return origin, target, headers


def _refusal(response: Response, method: str, query: Mapping[str, str], slow: bool) -> _Refusal | None:
    """A success or an absence is believed only in S3's own form. A login page is a 200 too, and a lost route a 404."""
    status, headers, body, _ = response
    if status < 300 and not slow and _is_success(response, method, query):
        return None
    root = _xml(body)
    if status < 300 and slow and root is not None and root.tag.endswith(("Result", "Response", "Output")):
        return None
    # A slow call has sent its 200 by the time that it fails.
    fields = {each.tag: each.text or "" for each in (() if root is None else root)}
    is_absence = method == "HEAD" and "x-amz-request-id" in headers and "html" not in headers.get("content-type", "")
    code = fields.get("Code", _NOT_S3 if status < 300 or (status == 404 and not is_absence) else "")
    return _Refusal(status, code, fields.get("Message", ""), headers.get("x-amz-bucket-region") or fields.get("Region"))


def _is_success(response: Response, method: str, query: Mapping[str, str]) -> bool:
    if method == "DELETE":
        return not response.body
    if method == "PUT":
        return "etag" in response.headers and not response.body
    if query or "etag" not in response.headers:  # no object, so a listing or the start of an upload
        return bool(_RESULT.search(response.body, 0, 1000))
    return True


def _reloads_for(cluster: Cluster, refusal: _Refusal) -> int:
    if refusal.status == 403 and not (cluster.credentials or cluster.name or cluster.endpoint in _public):
        return 1  # the AWS chain takes a metadata service that is busy for "no credentials"
    return _RELOADS.get(refusal.code, 0)


def _follow_to_region(cluster: Cluster, location: Location, refusal: _Refusal) -> bool:
    region = refusal.region or ""
    if refusal.status not in (301, 307, 400) or not _REGION_NAME.fullmatch(region):
        return False
    if region != _home(cluster, location)[1]:
        endpoint = cluster.endpoint_in(region) if cluster.endpoint_in else cluster.endpoint
        _bucket_homes[cluster.endpoint, location.bucket] = endpoint, region
    return True  # also if another thread has just learnt it


def _refused(cluster: Cluster, location: Location, refusal: _Refusal, resent: bool) -> OSError:
    status, code, message, _ = refusal
    if code == _NOT_S3:
        reason = f"{cluster.endpoint} does not answer like an S3 server; its {status} may come from a gateway or proxy"
        return error(errno.EPROTO, location, reason)
    if code in ("NoSuchBucket", "InvalidBucketName"):
        reason = f"there is no bucket {location.bucket!r} at {cluster.endpoint}"
        return error(errno.ENOENT, location, reason, NO_BUCKET)
    if code in _RELOADS:  # the server's message may quote a key
        reason = f"{cluster.endpoint} rejects the credentials from {cluster.source} ({code})"
        return error(errno.EACCES, location, reason, BAD_CREDENTIALS)
    number = _ERRNO_OF_CODE.get(code) or _ERRNO_OF_STATUS.get(status, errno.EIO)
    if number == errno.ENOENT and (code or not message):
        return error(number, location)
    reason = f"{cluster.endpoint} answered {status} {code}".strip() + (f" ({message[:200]})" if message else "")
    if number == errno.EACCES and not cluster.credentials:
        reason += f"; the request was anonymous, as there are no credentials in {cluster.source}"
    return error(number, location, reason, NOT_UNDERSTOOD if status in (400, 501) else RESENT if resent else "")


def _unreachable(cluster: Cluster, location: Location, cause: Exception) -> OSError:
    number = errno.ETIMEDOUT if isinstance(cause, TimeoutError) else errno.EIO
    if isinstance(cause, ConnectionError):
        number = cause.errno or errno.ECONNRESET
    detail = getattr(cause, "strerror", None) or str(cause)[:200]
    return error(number, location, f"no answer from {cluster.endpoint}, the endpoint in {cluster.source} ({detail})")


def _untrusted(cluster: Cluster, location: Location, cause: ssl.SSLCertVerificationError) -> OSError:
    detail = getattr(cause, "verify_message", None) or cause.args[-1]
    remedy = "name its CA's file in AWS_CA_BUNDLE"
    if cluster.name:
        remedy += f", or set verify_ssl = False under [{cluster.name}] in {cluster.source}"
    return error(errno.EPROTO, location, f"the certificate of {cluster.endpoint} is not trusted ({detail}); {remedy}")
