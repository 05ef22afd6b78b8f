"""Where a request goes, and its signature. botocore's `add_auth` would hash each body again, and log the token."""

import errno
import re
import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from botocore.auth import S3SigV4Auth, S3SigV4QueryAuth
from botocore.awsrequest import AWSRequest

from autopatch.storage.errors import error
from autopatch.storage.location import Location
from autopatch.storage.stores.s3 import config, dialect
from autopatch.storage.stores.s3.config import Cluster
from autopatch.storage.stores.s3.logs import quietly

_ALGORITHM = "AWS4-HMAC-SHA256"
_UNSIGNED = "UNSIGNED-PAYLOAD"  # a checksum is signed, and covers the body
_LONGEST_SECONDS = 7 * 24 * 3600
_HOST_LABEL = re.compile(r"[a-z0-9][a-z0-9-]{1,61}[a-z0-9]")
_ADDRESS = re.compile(r"[\d.]+|.*:.*")


class _Signer(S3SigV4Auth):
    """Takes the headers as a dict, with lower-case names. botocore's own class for them is half the cost of signing."""

    def payload(self, request: Any) -> str:
        return _UNSIGNED

    def headers_to_sign(self, request: Any) -> dict[str, str]:
        return {name: value for name, value in request.headers.items() if name != "user-agent"}  # proxies change it

    def canonical_headers(self, headers: dict[str, str]) -> str:
        return "\n".join(f"{name}:{' '.join(headers[name].split())}" for name in sorted(headers))


def can_name_in_host(endpoint: str, bucket: str) -> bool:
    return bool(_HOST_LABEL.fullmatch(bucket)) and not _ADDRESS.fullmatch(urlsplit(endpoint).hostname or "")


def origin_and_path(cluster: Cluster, location: Location, key: str) -> tuple[str, str]:
    learnt = dialect.of(location)
    scheme, host, base, _, _ = urlsplit(learnt.endpoint_and_region(cluster)[0])
    names = [location.bucket, key] if key else [location.bucket]
    if (cluster.virtual_hosts or learnt.needs_virtual_hosts) and _HOST_LABEL.fullmatch(location.bucket):
        host = f"{names.pop(0)}.{host}"
    return f"{scheme}://{host}", f"{base}/{quote('/'.join(names))}"


def signed(cluster: Cluster, location: Location, method: str, url: str, headers: Mapping[str, str]) -> dict[str, str]:
    """The headers, with their signature."""
    keys, added = _keys_and_fields(cluster)
    headers = {**headers, **added, "X-Amz-Content-SHA256": _UNSIGNED}
    if any(name.startswith("x-goog-") for name in headers):  # Google refuses a mix of its own headers and Amazon's
        headers = {name.lower().replace("x-amz-", "x-goog-", 1): value for name, value in headers.items()}
    # http.client reads and sends a header's bytes as Latin-1, and botocore signs its text as UTF-8.
    texts = {
        name.lower(): value.encode("latin-1", "replace").decode(errors="replace") for name, value in headers.items()
    }
    signer, context = _Signer(keys, *_scope(cluster, location)), {"timestamp": added["X-Amz-Date"]}
    message = SimpleNamespace(method=method, url=url, params=None, headers=texts, context=context)
    names = signer.signed_headers(signer.headers_to_sign(message))
    fields = f"Credential={signer.scope(message)}, SignedHeaders={names}, Signature={_signature(signer, message)}"
    return {**headers, "Authorization": f"{_ALGORITHM} {fields}"}


def presigned_url(method: str, location: Location, seconds: int) -> str:
    """Lets whoever holds it make one kind of request on one object. Without credentials it is the plain URL."""
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise ValueError(f"a signed URL lasts from 1 to {_LONGEST_SECONDS} seconds (a week), not {seconds}")
    if not location.key:
        raise error(errno.EISDIR, location)
    cluster = config.cluster_of(location)
    url = "".join(origin_and_path(cluster, location, location.key))
    if not cluster.credentials:
        return url
    keys, added = _keys_and_fields(cluster)
    signer, message = S3SigV4QueryAuth(keys, *_scope(cluster, location)), AWSRequest(method, url)
    message.context["timestamp"] = added["X-Amz-Date"]
    query = {"X-Amz-Algorithm": _ALGORITHM, "X-Amz-Credential": signer.scope(message), **added}
    query |= {"X-Amz-Expires": int(seconds), "X-Amz-SignedHeaders": "host"}
    if cluster.requester_pays:
        query["x-amz-request-payer"] = "requester"
    message.url = f"{url}?{urlencode(query, quote_via=quote)}"
    return f"{message.url}&X-Amz-Signature={_signature(signer, message)}"


def _scope(cluster: Cluster, location: Location) -> tuple[str, str]:
    """The service and the region. S3 Express takes the same keys as S3, without a session."""
    endpoint, region = dialect.of(location).endpoint_and_region(cluster)
    return "s3express" if "//s3express-" in endpoint else "s3", region


def _keys_and_fields(cluster: Cluster) -> tuple[Any, dict[str, str]]:
    with quietly():  # they may refresh themselves
        keys = cluster.credentials.get_frozen_credentials()
    fields = {"X-Amz-Date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())}
    if keys.token:
        fields["X-Amz-Security-Token"] = keys.token.strip()
    return keys._replace(access_key=keys.access_key.strip(), secret_key=keys.secret_key.strip()), fields


def _signature(signer: Any, message: Any) -> Any:
    return signer.signature(signer.string_to_sign(message, signer.canonical_request(message)), message)
