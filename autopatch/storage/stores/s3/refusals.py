"""Which answers are refusals, and the disk's error for each, with its cause and its remedy."""

import errno
import re
import ssl
from collections.abc import Mapping
from typing import NamedTuple

from autopatch.storage.errors import BAD_CREDENTIALS, NO_BUCKET, NOT_UNDERSTOOD, RESENT, error
from autopatch.storage.location import Location
from autopatch.storage.stores.connections import Response, errno_of
from autopatch.storage.stores.s3 import dialect, wire
from autopatch.storage.stores.s3.config import Cluster

NOT_S3 = "NotS3"  # our own code, for a gateway that answers while the server behind it is away
# How often to read the credentials afresh. Whatever renews a token may be a little late.
RELOADS = {
    **dict.fromkeys(("InvalidAccessKeyId", "InvalidToken", "InvalidTokenId", "SignatureDoesNotMatch"), 1),
    **dict.fromkeys(("ExpiredToken", "TokenRefreshRequired"), 3),
}
_RESULT = re.compile(rb"<(\w+:)?((List|InitiateMultipartUpload)\w*(Result|Response|Output)|VersioningConfiguration)\b")
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_TRANSIENT_CODES = (
    NOT_S3,
    "BadDigest",
    "IncompleteBody",
    "InternalError",
    "OperationAborted",
    "RequestTimeout",
    "SlowDown",
    "XAmzContentChecksumMismatch",
)
_PATH_STYLE_CODES = ("SecondLevelDomainForbidden", "PathStyleDomainForbidden", "VirtualHostDomainRequired")
_OF_WRITES = ("server_side_encryption", "kms_key_id", "storage_class")
_ERRNO_OF_STATUS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 412: errno.ESTALE, 416: errno.ERANGE}
_ERRNO_OF_CODE = {
    "ConditionalRequestConflict": errno.ESTALE,
    "EntityTooLarge": errno.EFBIG,
    "FileAlreadyExists": errno.ESTALE,
    "KeyTooLongError": errno.ENAMETOOLONG,
    "NoSuchUpload": errno.ECANCELED,
    "PreconditionFailed": errno.ESTALE,
    "QuotaExceeded": errno.EDQUOT,
    "XMinioAdminBucketQuotaExceeded": errno.EDQUOT,
    "XMinioInvalidObjectName": errno.ENAMETOOLONG,
    "XMinioStorageFull": errno.ENOSPC,
}


class Refusal(NamedTuple):
    status: int = 0
    code: str = ""
    message: str = ""
    region: str | None = None

    @property
    def may_pass(self) -> bool:
        return self.status in _TRANSIENT_STATUSES or self.code in _TRANSIENT_CODES

    @property
    def is_final(self) -> bool:
        """The server has heard the request, and will not carry out its like."""
        return bool(self.status) and not self.may_pass

    @property
    def wants_virtual_hosts(self) -> bool:
        return self.code in _PATH_STYLE_CODES or "virtual host" in self.message.lower()

    @property
    def is_by_policy(self) -> bool:
        return self.status == 403 and self.code in ("AccessDenied", "") and not self.wants_virtual_hosts


def behind(cause: OSError) -> Refusal:
    """What the server said. Empty if it said nothing."""
    return getattr(cause, "_refusal", Refusal())


def in_answer(
    response: Response, method: str, location: Location, query: Mapping[str, str], *, slow: bool
) -> Refusal | None:
    """A success or an absence is believed only in S3's own form. A login page is a 200 too, and a lost route a 404."""
    status, headers, body, _ = response
    if status < 300 and not slow and _is_success(response, method, location, query):
        return None
    root = wire.xml(body)
    if status < 300 and slow and root is not None and root.tag.endswith(("Result", "Response", "Output")):
        return None
    # A slow call has sent its 200 by the time that it fails.
    fields = {each.tag: each.text or "" for each in (() if root is None else root)}
    is_absence = method == "HEAD" and "x-amz-request-id" in headers and "html" not in headers.get("content-type", "")
    code = fields.get("Code", NOT_S3 if status < 300 or (status == 404 and not is_absence) else "")
    return Refusal(status, code, fields.get("Message", ""), headers.get("x-amz-bucket-region") or fields.get("Region"))


def _is_success(response: Response, method: str, location: Location, query: Mapping[str, str]) -> bool:
    if method == "DELETE" or (method == "PUT" and not location.key):
        return not response.body
    if method == "PUT":
        return "etag" in response.headers and not response.body
    if query or "etag" not in response.headers:  # no object, so a listing or the start of an upload
        return bool(_RESULT.search(response.body, 0, 1000))
    return True


def action_of(method: str, query: Mapping[str, str]) -> str:
    """The name that a policy has for a request."""
    if method == "DELETE":
        return "AbortMultipartUpload" if "uploadId" in query else "DeleteObject" + "Version" * ("versionId" in query)
    if method in ("PUT", "POST"):
        return "DeleteObject" if "delete" in query else "PutObject"
    listings = {
        "uploadId": "ListMultipartUploadParts",
        "uploads": "ListBucketMultipartUploads",
        "prefix": "ListBucket",
    }
    return next((action for word, action in listings.items() if word in query), "GetObject")


def as_error(cluster: Cluster, location: Location, refusal: Refusal, action: str, resent: bool) -> OSError:
    failure = _as_error(cluster, location, refusal, action, resent)
    vars(failure)["_refusal"] = refusal
    return failure


def _as_error(cluster: Cluster, location: Location, refusal: Refusal, action: str, resent: bool) -> OSError:
    status, code, message, _ = refusal
    if code == NOT_S3:
        reason = f"{cluster.endpoint} does not answer like an S3 server; its {status} may come from a gateway or proxy"
        return error(errno.EPROTO, location, reason)
    if code in ("NoSuchBucket", "InvalidBucketName"):
        reason = f"there is no bucket {location.bucket!r} at {cluster.endpoint}"
        return error(errno.ENOENT, location, reason, NO_BUCKET)
    if code in RELOADS:  # the server's message may quote a key
        reason = f"{cluster.endpoint} rejects the credentials from {cluster.source} ({code})"
        return error(errno.EACCES, location, reason, BAD_CREDENTIALS)
    number = _ERRNO_OF_CODE.get(code) or _ERRNO_OF_STATUS.get(status, errno.EIO)
    if number == errno.ENOENT and "kms" in code.lower():  # it is the key that is missing
        number = errno.EINVAL
    if number == errno.ENOENT and (code or not message):
        return error(number, location)
    reason = f"{cluster.endpoint} answered {status} {code}".strip() + (f" ({message[:200]})" if message else "")
    if refusal.wants_virtual_hosts:
        remedy = f"name the endpoint by its host name, and {cluster.how_to_set('address_style', 'virtual')}"
        return error(errno.EINVAL, location, f"{reason}; it wants the bucket's name in the host: {remedy}")
    if number == errno.EACCES and not cluster.credentials:
        reason += f"; the request was anonymous, as there are no credentials in {cluster.source}"
    elif refusal.is_by_policy and location.bucket and (location.key or action != "PutObject"):
        reason += _policy_advice(cluster, location, action)
    elif (
        action == "PutObject"
        and status in (400, 404, 501)
        and (options := [each for each in _OF_WRITES if getattr(cluster, each)])
    ):
        reason += f"; check the setting of {' and '.join(options)}"
    return error(number, location, reason, NOT_UNDERSTOOD if status in (400, 405, 501) else RESENT if resent else "")


def _policy_advice(cluster: Cluster, location: Location, action: str) -> str:
    """The answer is the same for each of these causes. Neither a key nor a bill is ours to choose."""
    advice = f"; the policy must allow s3:{action}" + ", and s3:ListBucket for a missing file" * (action == "GetObject")
    if action == "PutObject" and not cluster.server_side_encryption:
        advice += f"; if it demands encryption, {cluster.how_to_set('server_side_encryption', 'AES256')} (or aws:kms)"
    if not cluster.requester_pays and not dialect.of(location).has_served:
        advice += f"; if the requester pays, {cluster.how_to_set('requester_pays', 'true')}"
    return advice


def unreachable(cluster: Cluster, location: Location, cause: Exception) -> OSError:
    detail = getattr(cause, "strerror", None) or str(cause)[:200]
    reason = f"no answer from {cluster.endpoint}, the endpoint in {cluster.source} ({detail})"
    return error(errno_of(cause), location, reason)


def untrusted(cluster: Cluster, location: Location, cause: ssl.SSLCertVerificationError) -> OSError:
    detail = getattr(cause, "verify_message", None) or cause.args[-1]
    remedy = "name its CA's file in AWS_CA_BUNDLE"
    if cluster.name:
        remedy += f", or {cluster.how_to_set('verify_ssl', 'False')}"
    return error(errno.EPROTO, location, f"the certificate of {cluster.endpoint} is not trusted ({detail}); {remedy}")
