"""URLs that let whoever holds them make one kind of request on one object, for a time."""

import errno
import re
import time
from urllib.parse import quote, urlencode, urlsplit

from botocore.auth import S3SigV4QueryAuth
from botocore.awsrequest import AWSRequest

from autopatch.storage import config
from autopatch.storage.errors import error
from autopatch.storage.location import Location

_LONGEST_SECONDS = 7 * 24 * 3600
_HOST_LABEL = re.compile(r"[a-z0-9][a-z0-9-]{1,61}[a-z0-9]")


def signed_url(method: str, location: Location, seconds: int) -> str:
    """Sends nothing. Without credentials it is the object's plain URL."""
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise ValueError(f"a signed URL lasts from 1 to {_LONGEST_SECONDS} seconds (a week), not {seconds}")
    if not location.key:
        raise error(errno.EISDIR, location)
    cluster = config.cluster_of(location)
    scheme, host, base, _, _ = urlsplit(cluster.endpoint)
    if cluster.virtual_hosts and _HOST_LABEL.fullmatch(location.bucket):
        url = f"{scheme}://{location.bucket}.{host}{base}/{quote(location.key)}"
    else:
        url = f"{cluster.endpoint}/{quote(f'{location.bucket}/{location.key}')}"
    return _sign(cluster, method, url, int(seconds)) if cluster.credentials else url


def _sign(cluster: config.Cluster, method: str, url: str, seconds: int) -> str:
    """botocore's `add_auth` would write the session token to the program's log."""
    keys = cluster.credentials.get_frozen_credentials()
    keys = keys._replace(access_key=keys.access_key.strip(), secret_key=keys.secret_key.strip())
    signer = S3SigV4QueryAuth(keys, "s3", cluster.region)
    message = AWSRequest(method, url)
    message.context["timestamp"] = now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    query = {
        "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
        "X-Amz-Credential": signer.scope(message),
        "X-Amz-Date": now,
        "X-Amz-Expires": seconds,
        "X-Amz-SignedHeaders": "host",
    }
    if keys.token:
        query["X-Amz-Security-Token"] = keys.token.strip()
    message.url = f"{url}?{urlencode(query, quote_via=quote)}"
    signature = signer.signature(signer.string_to_sign(message, signer.canonical_request(message)), message)
    return f"{message.url}&X-Amz-Signature={signature}"
