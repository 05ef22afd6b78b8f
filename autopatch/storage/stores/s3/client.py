"""One S3 request: signed by botocore, retried with backoff, and turned into a disk's error if it fails."""

import copy
import errno
import http.client
import random
import re
import ssl
import time
from collections.abc import Mapping
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

from autopatch.base import log
from autopatch.storage.errors import BAD_CREDENTIALS, NO_BUCKET, error
from autopatch.storage.location import Location
from autopatch.storage.stores.connections import Response, Sink, pool_for
from autopatch.storage.stores.protocol import Body
from autopatch.storage.stores.s3 import config, dialect, refusals, signing, wire
from autopatch.storage.stores.s3.config import Cluster
from autopatch.storage.stores.s3.refusals import NOT_S3, Refusal

_LONGEST_KEY = 1024
_STALL_SECONDS = 30
_SLOWEST_SERVER = 10 * 2**20  # bytes a second; it may be silent while it copies or joins gigabytes
_LONGEST_PAUSE = 20
# An endpoint that has never answered is more likely mistyped than restarting, so it gets little patience.
_UNTRIED_SECONDS = 2
_UNTRIED_STALL_SECONDS = 8

_BUCKET_NAME = re.compile(r"[\w.:-]{1,255}", re.ASCII)  # Ceph allows more than AWS, `tenant:bucket` too
_REGION_NAME = re.compile(r"[\w-]+", re.ASCII)
_MOST_MOVES = 2  # to the bucket's own host, and to its region

_answered: set[str] = set()  # endpoints that have answered in S3's form
_public: set[str] = set()  # endpoints that have served an anonymous request
_jitter = random.SystemRandom()  # the global generator's stream is the program's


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
    started, attempt, reloads, moves, resent = time.monotonic(), 0, 0, 0, False
    query, headers = query or {}, headers or {}
    while True:
        cluster = config.cluster_of(location)
        tried = cluster.endpoint in _answered
        timeout = (_STALL_SECONDS if tried else _UNTRIED_STALL_SECONDS) + (server_work or 0) / _SLOWEST_SERVER
        try:
            origin, target, signed = _prepare(cluster, method, location, on_bucket, query, headers)
            response = pool_for(origin, cluster.verify).send(method, target, signed, body, into, timeout)
        except ssl.SSLCertVerificationError as cause:
            raise refusals.untrusted(cluster, location, cause) from None
        except config.AWS_ERRORS as cause:
            if isinstance(cause, RuntimeError) and "expired" not in str(cause):
                raise
            config.forget(location)
            failure = error(errno.EACCES, location, f"cannot get credentials: {cause}", BAD_CREDENTIALS)
        except (OSError, http.client.HTTPException) as cause:
            failure = refusals.unreachable(cluster, location, cause)
        else:
            resent = resent or response.resent or attempt > 0
            refusal = refusals.in_answer(response, method, location, query, slow=server_work is not None)
            if not refusal or refusal.code != NOT_S3:
                _answered.add(cluster.endpoint)
            if refusal is None:
                if not cluster.credentials:
                    _public.add(cluster.endpoint)
                dialect.of(location).note("" if "versionId" in query else location.key, response.headers)
                return response._replace(resent=True) if resent else response
            if moves < _MOST_MOVES and _adapt_address(cluster, location, refusal):
                moves += 1
                continue
            if reloads < _reloads_for(cluster, refusal):
                time.sleep(reloads)
                reloads += 1
                config.forget(location)
                continue
            if method == "HEAD" and (refusal.status in (400, 403) or refusal.code == NOT_S3):
                # An answer to HEAD has no body to give the reason in.
                return request("GET", location, query, {**headers, "Range": "bytes=0-0"})
            failure = refusals.as_error(cluster, location, refusal, refusals.action_of(method, query), resent)
            if not refusal.may_pass:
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
    root = wire.xml(response.body)
    if root is None:
        endpoint = config.cluster_of(location).endpoint
        raise error(errno.EPROTO, location, f"{endpoint} does not answer like an S3 server")
    return root


def _check_names(location: Location) -> None:
    if location.bucket and not _BUCKET_NAME.fullmatch(location.bucket):
        raise error(errno.ENOENT, location, f"{location.bucket!r} is not a bucket name", NO_BUCKET)
    try:
        length = len(location.key.encode())
    except UnicodeEncodeError:
        raise error(errno.EILSEQ, location, "a key must be valid UTF-8") from None
    if length > _LONGEST_KEY:
        raise error(errno.ENAMETOOLONG, location, f"a key holds at most {_LONGEST_KEY} bytes")


def _prepare(
    cluster: Cluster,
    method: str,
    location: Location,
    on_bucket: bool,
    query: Mapping[str, str],
    headers: Mapping[str, str],
) -> tuple[str, str, dict[str, str]]:
    origin, target = signing.origin_and_path(cluster, location, "" if on_bucket else location.key)
    if query:
        target += "?" + "&".join(f"{name}={quote(value, safe='')}" for name, value in query.items())
    headers = {**headers, "Host": urlsplit(origin).netloc, "User-Agent": "autopatch"}
    if cluster.requester_pays:
        headers["x-amz-request-payer"] = "requester"
    if cluster.credentials:
        headers = signing.signed(cluster, location, method, origin + target, headers)
    return origin, target, headers


def _reloads_for(cluster: Cluster, refusal: Refusal) -> int:
    if refusal.status == 403 and not (cluster.credentials or cluster.name or cluster.endpoint in _public):
        return 1  # the AWS chain takes a metadata service that is busy for "no credentials"
    return refusals.RELOADS.get(refusal.code, 0)


def _adapt_address(cluster: Cluster, location: Location, refusal: Refusal) -> bool:
    """Whether the server has said where to ask instead. Also if another thread has just learnt it."""
    learnt, region = dialect.of(location), refusal.region or ""
    if refusal.wants_virtual_hosts:
        learnt.needs_virtual_hosts = signing.can_name_in_host(cluster.endpoint, location.bucket)
        return learnt.needs_virtual_hosts
    if refusal.status not in (301, 307, 400) or not _REGION_NAME.fullmatch(region):
        return False
    if region != learnt.endpoint_and_region(cluster)[1]:
        learnt.home = cluster.endpoint_in(region) if cluster.endpoint_in else cluster.endpoint, region
    return True
