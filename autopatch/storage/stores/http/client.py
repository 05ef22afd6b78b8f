"""One GET: through redirects, retried with backoff, and turned into a disk's error if it fails.

A message names a server by its origin alone. A path or a query may be a secret, above all a redirect's.
"""

import copy
import errno
import http.client
import random
import re
import ssl
import time
from collections.abc import Callable, Mapping
from http.client import HTTPResponse
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urljoin, urlsplit

from autopatch.base import log, settings
from autopatch.storage.errors import error
from autopatch.storage.location import Location
from autopatch.storage.stores.connections import errno_of, pool_for
from autopatch.storage.stores.proxies import basic_credentials
from autopatch.storage.web_addresses import NAMELESS

_Result = TypeVar("_Result")
_ATTEMPTS = 10
_MOST_REDIRECTS = 10
_STALL_SECONDS = 30
_LONGEST_PAUSE = 20
_UNTRIED_SECONDS = 2  # a server that has never answered is more likely mistyped than restarting
_WORTH_DRAINING = 2**16  # bytes of an unwanted body, to keep the connection

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")  # OpenSSL itself reads SSL_CERT_FILE and SSL_CERT_DIR
_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+", re.ASCII)
_LONE_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_LEGAL = "%/:@!$&'()*+,;=~[]"
_REDIRECTS = (301, 302, 303, 307, 308)
_TRANSIENT = (408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524)  # from 520 on, Cloudflare's
_ERRNO_OF_STATUS = {
    **dict.fromkeys((401, 403, 407, 451), errno.EACCES),
    **dict.fromkeys((404, 410), errno.ENOENT),
    416: errno.ERANGE,
}

_answered: set[str] = set()  # origins
_jitter = random.SystemRandom()  # the global generator's stream is the program's


class Target(NamedTuple):
    origin: str
    path: str  # with its query
    credentials: str = ""

    def __repr__(self) -> str:
        return f"Target({self.origin!r})"

    def is_folder_of(self, asked: "Target") -> bool:
        """Whether it is the address that was asked for, with a final slash."""
        return self.path.partition("?")[0] == asked.path.partition("?")[0].removesuffix("/") + "/"


class Final(Exception):
    """For a reader of answers: an error that is not the connection's, and so is not retried."""

    def __init__(self, failure: OSError) -> None:
        self.failure = failure


class _Refusal(NamedTuple):
    status: int
    redirect: str
    retry_after: str


def target_of(location: Location) -> Target:
    if location.cluster and not location.secret:
        reason = "this process does not know the query or password that the label stands for; use the whole address"
        raise error(errno.EINVAL, location, reason)
    user, query = location.secret or ("", "")
    path = "/" + _escaped(location.key.removesuffix(NAMELESS))
    try:
        origin = _origin(f"{location.scheme}://{location.bucket}")
    except ValueError:
        advice = "; in a password, write / as %2F, ? as %3F and # as %23" if user else ""
        raise error(errno.EINVAL, location, f"it has no valid host name and port{advice}") from None
    return Target(origin, f"{path}?{_escaped(query, '?')}" if query else path, user and basic_credentials(user))


def get(
    location: Location, start: Target, headers: Mapping[str, str], read: Callable[[HTTPResponse], _Result]
) -> tuple[_Result, Target]:
    """What `read` makes of a success, and who gave that. After a failure `read` is called again."""
    started, attempt = time.monotonic(), 0
    target, redirects = start, 0
    while True:
        pause = 0.0
        try:
            result = _ask(target, headers, read)
        except Final as final:
            failure = final.failure
            break
        except ssl.SSLCertVerificationError as cause:
            raise _untrusted(location, target, cause) from None
        except (OSError, http.client.HTTPException) as cause:
            failure = _unreachable(location, target, cause)
        else:
            if not isinstance(result, _Refusal):
                return result, target
            if result.status in _REDIRECTS and result.redirect:
                if (redirects := redirects + 1) > _MOST_REDIRECTS:
                    raise error(errno.EIO, location, f"it is redirected more than {_MOST_REDIRECTS} times")
                target = _follow(location, target, result.redirect)
                continue
            is_closed_folder = result.status == 403 and redirects and target.is_folder_of(start)  # as nginx says it
            failure = _refused(location, target, 404 if is_closed_folder else result.status)
            if result.status not in _TRANSIENT:
                break
            pause = float(result.retry_after) if result.retry_after.isdecimal() else 0
        attempt += 1
        if attempt >= _ATTEMPTS or (target.origin not in _answered and time.monotonic() - started > _UNTRIED_SECONDS):
            break
        log.info(f"trying again: {failure}")
        time.sleep(min(max(pause, 0.1 * 2**attempt * _jitter.uniform(0.5, 1)), _LONGEST_PAUSE))
    # Raised itself, it would form a cycle with this frame, which keeps the program's frames and their files alive.
    raise copy.copy(failure)


def _ask(target: Target, headers: Mapping[str, str], read: Callable[[HTTPResponse], _Result]) -> _Result | _Refusal:
    def judge(answer: HTTPResponse) -> _Result | _Refusal:
        _answered.add(target.origin)
        if answer.status in (200, 203, 204, 206):
            return read(answer)
        drain(answer)
        return _Refusal(answer.status, answer.getheader("location", ""), answer.getheader("retry-after", ""))

    own = {"Host": urlsplit(target.origin).netloc, "User-Agent": "autopatch", "Accept": "*/*"}
    own |= {"Authorization": target.credentials} if target.credentials else {}
    verify = next(filter(None, map(settings.path, _CA_VARIABLES)), "") or True
    pool = pool_for(target.origin, verify)
    return pool.exchange("GET", target.path, {**own, **headers}, b"", judge, _STALL_SECONDS)[0]


def drain(answer: HTTPResponse) -> None:
    if answer.length is not None and answer.length <= _WORTH_DRAINING:
        answer.read()


def _escaped(text: str | bytes, also_legal: str = "") -> str:
    """What is escaped already stays as it is, because a signature covers the very spelling."""
    raw = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return _LONE_PERCENT.sub("%25", quote(raw, _LEGAL + also_legal))


def _origin(url: str) -> str:
    """Raises ValueError."""
    parts = urlsplit(url)
    host = (parts.hostname or "").encode("idna").decode()
    if not _HOST.fullmatch(host):
        raise ValueError
    port = "" if parts.port in (None, 443 if parts.scheme == "https" else 80) else f":{parts.port}"
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"


def _follow(location: Location, old: Target, address: str) -> Target:
    try:
        new = urlsplit(urljoin(old.origin + old.path, address))
        origin = _origin(new.geturl()) if new.scheme in ("http", "https") else ""
    except ValueError:
        origin = ""
    if not origin:
        raise error(errno.EPROTO, location, f"{old.origin} redirects to something that is no web address")
    if old.origin.startswith("https:") and new.scheme == "http":
        raise error(errno.EPROTO, location, f"{old.origin} redirects to {origin}, which is not encrypted")
    # Python has read the header's bytes as Latin-1.
    path, query = _escaped(new.path.encode("latin-1")) or "/", _escaped(new.query.encode("latin-1"), "?")
    is_same_server = old.origin in (origin, origin.replace("https:", "http:", 1))
    return Target(origin, f"{path}?{query}" if query else path, old.credentials if is_same_server else "")


def _refused(location: Location, target: Target, status: int) -> OSError:
    number = _ERRNO_OF_STATUS.get(status, errno.EIO)
    reason = f"{target.origin} answered {status} {http.client.responses.get(status, '')}".strip()
    if status in (400, 403) and location.secret and location.secret.query:
        reason += "; if the address is signed, it may have expired"
    return error(number, location, "" if number == errno.ENOENT else reason)


def _unreachable(location: Location, target: Target, cause: Exception) -> OSError:
    # Not the text of a line that `http.client` did not understand, which may echo the request.
    detail = cause.strerror or str(cause) if isinstance(cause, OSError) else type(cause).__name__
    return error(errno_of(cause), location, f"no whole answer from {target.origin} or its proxy ({detail})")


def _untrusted(location: Location, target: Target, cause: ssl.SSLCertVerificationError) -> OSError:
    detail = getattr(cause, "verify_message", None) or cause.args[-1]
    reason = f"the certificate of {target.origin} or its proxy is not trusted ({detail})"
    return error(errno.EPROTO, location, f"{reason}; name its CA's file in {_CA_VARIABLES[0]}")
