"""A loopback proxy that gives MinIO the quirks of other stores, as their manuals and other clients describe them.

Each quirk is given a request and a function that passes it on. The proxy checks the client's signature, and
signs what it passes on.
"""

import base64
import hashlib
import re
from collections import defaultdict
from functools import partial, reduce
from urllib.parse import quote, urlencode, urlsplit

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.rigs.proxy import Exchange, Proxy, Request
from tests.rigs.s3_server import ACCESS_KEY, REGION, SECRET_KEY

OWN_PREFIX = "users/me/"
EXPRESS = "--usw2-az1--x-s3"  # ends the name of a directory bucket. The bucket behind it has no such ending.
_SIGNED = ("authorization", "host", "x-amz-date", "x-amz-content-sha256", "x-amz-security-token", "content-length")
_CONDITIONS = {"if-match", "if-none-match"}
_WRITES = ("put", "complete")
_part_sizes = defaultdict(dict)


def refusal(status, code, message=""):
    return status, {"x-amz-request-id": "1"}, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()


DENIED, NOT_IMPLEMENTED = refusal(403, "AccessDenied"), refusal(501, "NotImplemented")
CHANGED = refusal(412, "PreconditionFailed")


def _drop(fields, *names):
    for name in names:
        fields.pop(name, None)


def _with_headers(answer, **headers):
    return answer[0], answer[1] | {name.replace("_", "-"): value for name, value in headers.items()}, answer[2]


def v1_listing(request, send):
    """It ignores the second version's parameters. With `encoding-type`, OBS ignores the marker too."""
    if request.kind == "list":
        _drop(request.query, "list-type", "continuation-token", *["marker"] * ("encoding-type" in request.query))
    return send(request)


def refuses_v2(request, send):
    return NOT_IMPLEMENTED if "list-type" in request.query else send(request)


def folders_answer(request, send):
    """A parallel file system of OBS."""
    answer = send(request)
    if request.kind in ("head", "get") and answer[0] == 404 and not request.key.endswith("/"):
        listing = send(Request("GET", "", {"prefix": [request.key + "/"], "max-keys": ["1"]}, {}, b""))
        if b"<Key>" in listing[2]:
            return 200, {"etag": '"0"', "last-modified": answer[1]["date"], "x-amz-meta-mode": "16877"}, b""
    return answer


def refuses_conditions(request, send):
    has_one = request.kind in (*_WRITES, "delete") and _CONDITIONS & request.headers.keys()
    return NOT_IMPLEMENTED if has_one else send(request)


def ignores_conditions(request, send):
    if request.kind in _WRITES:
        _drop(request.headers, *_CONDITIONS)
    return send(request)


def _forbids_overwrite(vendor, request, send):
    forbids = request.headers.pop(f"x-{vendor}-forbid-overwrite", "") == "true"
    if forbids:
        request.headers["if-none-match"] = "*"
    answer = send(request)
    answer = refusal(409, "FileAlreadyExists") if forbids and answer[0] == 412 else answer
    return _with_headers(answer, **{f"x-{vendor}-request-id": "1"})


def bare_etags(request, send):
    return (
        CHANGED if any('"' in value for name, value in request.headers.items() if "if-match" in name) else send(request)
    )


def quoted_etags(request, send):
    return send(request) if '"' in request.headers.get("if-match", '"') else refusal(400, "InvalidArgument")


def equal_parts(request, send):
    sizes = _part_sizes[request.query.get("uploadId", [""])[0]]
    if request.kind in ("part", "copy-part"):
        first, last = map(int, re.findall(r"\d+", request.headers.get("x-amz-copy-source-range", "1-0")))
        sizes[int(request.query["partNumber"][0])] = len(request.body) or last - first + 1
    if request.kind == "complete":
        *others, last = (size for _, size in sorted(sizes.items()))
        if others and (len(set(others)) > 1 or last > others[0]):
            return refusal(400, "InvalidPart", "All non-trailing parts must have the same length.")
    return send(request)


def names_versions(request, send):
    """It keeps none, and here a delete of one would delete the object."""
    _drop(request.query, "versionId")
    answer = send(request)
    etag = answer[1].get("etag")
    return _with_headers(answer, x_amz_version_id=etag.strip('"')) if etag else answer


def no_batches(request, send):
    return NOT_IMPLEMENTED if request.kind in ("delete-many", "copy-part") else send(request)


def generations(request, send):
    """Google's conditions, which hold only for a write in one request."""

    def generation(answer):
        return str(int(hashlib.sha256(answer[1]["etag"].encode()).hexdigest()[:12], 16))

    if {name[:6] for name in request.headers} >= {"x-goog", "x-amz-"}:
        return refusal(400, "ExcessHeaderValues")
    wanted = request.headers.pop("x-goog-if-generation-match", None)
    request.headers = {name.replace("x-goog-", "x-amz-"): value for name, value in request.headers.items()}
    if request.kind == "put" and wanted == "0":
        request.headers["if-none-match"] = "*"
    elif request.kind == "put" and wanted:
        present = send(Request("HEAD", request.key, {}, {}, b""))
        if present[0] != 200 or generation(present) != wanted:
            return CHANGED
        request.headers["if-match"] = present[1]["etag"]
    answer = send(request)
    return _with_headers(answer, x_goog_generation=generation(answer)) if "etag" in answer[1] else answer


def express(request, send):
    """A directory bucket of AWS."""
    if request.query.get("prefix", [""])[0][-1:] not in ("", "/") or "content-md5" in request.headers:
        return refusal(400, "InvalidRequest")
    request.headers = {name: value.replace(EXPRESS, "") for name, value in request.headers.items()}
    if request.kind == "delete-many":  # MinIO wants it
        request.headers["content-md5"] = base64.b64encode(hashlib.md5(request.body).digest()).decode()
    status, headers, body = send(request)
    entries = re.findall(entry := rb"<Contents>.*?</Contents>", body) if request.kind == "list" else ()
    return status, headers, re.sub(entry, lambda _: entries.pop(), body) if entries else body


def virtual_hosts(request, send):
    if request.headers["host"].count(".") != 2:  # BUCKET.store.test
        return refusal(403, "SecondLevelDomainForbidden", "Please use virtual hosted style to access.")
    return send(request)


def needs_encryption(request, send):
    begins_object = request.kind in ("put", "copy", "start") and request.method != "GET"
    return DENIED if begins_object and "x-amz-server-side-encryption" not in request.headers else send(request)


def requester_pays(request, send):
    return send(request) if request.headers.get("x-amz-request-payer") == "requester" else DENIED


def no_listing(request, send):
    """Unlike MinIO, AWS then hides whether a key is missing."""
    answer = send(request)
    is_telling = request.kind == "list" or (answer[0] == 404 and request.kind in ("head", "get"))
    return DENIED if is_telling and b"NoSuchBucket" not in answer[2] else answer


def own_prefix(request, send):
    """At AWS, a right to list only one prefix does not show a missing key either."""
    is_inside = (request.key or request.query.get("prefix", [""])[0]).startswith(OWN_PREFIX)
    answer = send(request) if is_inside else DENIED
    return DENIED if answer[0] == 404 and request.kind in ("head", "get") else answer


def no_delete(request, send):
    return DENIED if request.kind in ("delete", "delete-many") else send(request)


def keeps_versions(request, send):
    return DENIED if "versionId" in request.query else send(request)


oss_header, cos_header = partial(_forbids_overwrite, "oss"), partial(_forbids_overwrite, "cos")


class _QuirkyExchange(Exchange):
    def forward(self):
        host, path = self.seen.headers["host"], urlsplit(self.path).path[1:]
        self.bucket = host.partition(".")[0] if host.endswith(".store.test") else path.partition("/")[0]
        self.seen.key = Request.key_in(f"/{self.bucket}/{path}") if host.endswith(".store.test") else self.seen.key
        if wrong := self._wrong_signature():
            return refusal(403, wrong)
        send = reduce(lambda inner, quirk: partial(quirk, send=inner), reversed(self.server.quirks), self._send)
        return send(Request(**{**vars(self.seen), "query": dict(self.seen.query), "headers": dict(self.seen.headers)}))

    def _wrong_signature(self):
        headers = self.seen.headers
        if not (fields := re.findall(r"=([^,]+)", headers.get("authorization", ""))):
            return "AccessDenied"
        (key, _, region, service, _), names, signature = fields[0].split("/"), *fields[1:]
        url = f"http://{headers['host']}{urlsplit(self.path)._replace(scheme='', netloc='').geturl()}"
        message = AWSRequest(self.command, url, {name: headers[name] for name in names.split(";")})
        message.context["timestamp"] = headers.get("x-amz-date") or headers["x-goog-date"]
        signer = _Signer(Credentials(key, SECRET_KEY), service, region)
        is_right = signature == signer.signature(
            signer.string_to_sign(message, signer.canonical_request(message)), message
        )
        return "InvalidAccessKeyId" if key != ACCESS_KEY else None if is_right else "SignatureDoesNotMatch"

    def _send(self, request):
        path = quote(f"/{self.bucket.removesuffix(EXPRESS)}{request.key and '/'}{request.key}")
        path += "?" * bool(request.query) + urlencode(request.query, doseq=True, quote_via=quote)
        headers = {name: value for name, value in request.headers.items() if name not in _SIGNED}
        signed = AWSRequest(request.method, f"http://{self.server.upstream}{path}", headers)
        _Signer(Credentials(ACCESS_KEY, SECRET_KEY), "s3", REGION).add_auth(signed)
        status, headers, body = self.ask_upstream(request.method, path, request.body, dict(signed.headers))
        return status, {name.lower(): value for name, value in headers.items()}, body


class _Signer(S3SigV4Auth):
    def payload(self, request):
        return "UNSIGNED-PAYLOAD"


def quirky_store(upstream, quirks):
    proxy = Proxy(upstream, exchange=_QuirkyExchange)
    proxy.quirks = quirks
    return proxy
