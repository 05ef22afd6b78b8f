"""Each operation of the `Store` protocol as S3 requests."""

import errno
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from urllib.parse import unquote_plus
from xml.sax.saxutils import escape

from autopatch.storage.errors import error, ignoring, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores.connections import Sink
from autopatch.storage.stores.protocol import SECOND, Attributes, Body, Capabilities, Object, Page, Server, Store
from autopatch.storage.stores.s3 import config, wire
from autopatch.storage.stores.s3.client import parse_xml, request
from autopatch.storage.stores.s3.multipart import S3Multipart
from autopatch.storage.workers import for_each

_BATCH = 1000
_DELETE_THREADS = 4
_BATCH_WORK = 2**30  # deleting a thousand objects may take as long as copying this much
_CLOCK_SECONDS = 2  # the Date header shows no less
_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")

# By endpoint. Every server starts with AWS's limits.
_capabilities: dict[str, Capabilities] = defaultdict(lambda: Capabilities(5 * 2**30, 5 * 2**30, most_parts=10_000))


class S3Store:
    def server(self, location: Location) -> Server:
        endpoint = config.cluster_of(location).endpoint
        return Server(config.full_name(location), endpoint, _capabilities[endpoint])

    def describe_servers(self) -> list[dict[str, str]]:
        return [
            {
                "cluster": cluster.name or "default",
                "endpoint": cluster.endpoint,
                "region": cluster.region,
                "credentials": cluster.credentials.method if cluster.credentials else "none (anonymous)",
                "source": cluster.source,
            }
            for cluster in map(config.load, config.cluster_names())
        ]

    def head(self, location: Location) -> Object:
        try:
            response = request("HEAD", location)
        except OSError as cause:
            if cause.errno != errno.ERANGE:
                raise
            # The HEAD was refused for stale credentials, and the GET that asked why found an empty object.
            response = request("HEAD", location)
        return wire.object_in(response, location)

    def get(self, location: Location, length: int) -> tuple[Object, bytes]:
        try:
            response = request("GET", location, headers={"Range": f"bytes=0-{length - 1}"})
        except OSError as cause:
            if cause.errno != errno.ERANGE:
                raise
            response = request("GET", location)  # an empty object has no range
        return wire.object_in(response, location), response.body[:length]

    def read(self, version: Object, piece: range, write: Callable[[int, memoryview], None]) -> None:
        headers = {"Range": f"bytes={piece.start}-{piece.stop - 1}", "If-Match": version.etag}
        sink = Sink(version.etag, len(piece), lambda offset, chunk: write(piece.start + offset, chunk))
        request("GET", version.location, headers=headers, into=sink)

    def put(self, location: Location, body: Body, attributes: Attributes, expect: str | None = None) -> str:
        headers = wire.attribute_headers(attributes) | wire.condition(expect) | wire.md5(body)
        return request("PUT", location, headers=headers, body=body).headers["etag"]

    def copy(self, version: Object, target: Location, attributes: Attributes | None, *, pinned: bool) -> None:
        headers = wire.copy_source(version, pinned=pinned)
        if attributes is not None:
            headers |= wire.attribute_headers(attributes) | {"x-amz-metadata-directive": "REPLACE"}
        request("PUT", target, headers=headers, server_work=version.size)

    def delete(self, location: Location, expect: str | None = None) -> None:
        request("DELETE", location, headers={"If-Match": expect} if expect else {})

    def delete_many(self, locations: Sequence[Location]) -> None:
        for_each(self._delete_if_there, [each for each in locations if _NOT_IN_XML.search(each.key)], _DELETE_THREADS)
        plain = [each for each in locations if not _NOT_IN_XML.search(each.key)]
        for_each(self._delete_batch, [plain[at : at + _BATCH] for at in range(0, len(plain), _BATCH)], _DELETE_THREADS)

    def _delete_batch(self, batch: Sequence[Location]) -> None:
        keys = "".join(f"<Object><Key>{escape(each.key)}</Key></Object>" for each in batch)
        body = f"<Delete><Quiet>true</Quiet>{keys}</Delete>".encode()
        first = batch[0]
        response = request("POST", first, {"delete": ""}, wire.md5(body), body, on_bucket=True, server_work=_BATCH_WORK)
        for failure in parse_xml(response, first).iterfind("Error"):
            self._delete_if_there(first.at(failure.findtext("Key", "")))  # alone, it is retried or raises its own error

    def _delete_if_there(self, location: Location) -> None:
        with ignoring(means_no_object):
            self.delete(location)

    def pages(self, folder: Location, prefix: str, *, recursive: bool, page_size: int) -> Iterator[Page]:
        query = {"list-type": "2", "encoding-type": "url", "max-keys": str(page_size), "prefix": prefix}
        if not recursive:
            query["delimiter"] = "/"
        while True:
            try:
                root = parse_xml(request("GET", folder, query, on_bucket=True), folder)
            except OSError as cause:
                if not means_no_object(cause):
                    raise
                raise wire.not_s3(folder) from None
            decode = unquote_plus if root.findtext("EncodingType") == "url" else str
            page = Page([], [decode(each.findtext("Prefix", "")) for each in root.iterfind("CommonPrefixes")])
            for each in root.iterfind("Contents"):
                location = folder.at(decode(each.findtext("Key", "")))
                size, etag = int(each.findtext("Size", "0")), each.findtext("ETag", "")
                page.objects.append(
                    Object(location, size, etag, wire.listed_time_ns(each.findtext("LastModified", "")))
                )
            if page.objects or page.folders:  # a server may send an empty page that is not the last
                yield page
            if root.findtext("IsTruncated") != "true":
                return
            if not (token := root.findtext("NextContinuationToken")):
                raise error(errno.EPROTO, folder, "the server cut a listing short; it must support ListObjectsV2")
            query["continuation-token"] = token

    def buckets(self, root: Location) -> list[str]:
        return [each.findtext("Name", "") for each in parse_xml(request("GET", root), root).iter("Bucket")]

    def start_upload(self, location: Location, attributes: Attributes, *, copies: bool) -> S3Multipart:
        return S3Multipart(location, attributes, offer_crc32=not copies)

    def abort_upload(self, location: Location, upload_id: str, attempts: int | None = None) -> None:
        try:
            request("DELETE", location, {"uploadId": upload_id}, attempts=attempts)
        except OSError as cause:
            if cause.errno not in (errno.ECANCELED, errno.ENOENT):
                raise

    def empty_uploads(self, location: Location, since: float, until: float, known: Collection[str]) -> list[str]:
        answer = request("GET", location, {"uploads": "", "prefix": location.key}, on_bucket=True)
        skew = wire.clock_ns(answer) / SECOND - time.time()
        found = []
        for each in parse_xml(answer, location).iterfind("Upload"):
            begun = wire.listed_time_ns(each.findtext("Initiated", "")) / SECOND - skew
            is_then = since - _CLOCK_SECONDS <= begun <= until + _CLOCK_SECONDS
            upload_id = each.findtext("UploadId", "")
            if is_then and each.findtext("Key") == location.key and upload_id not in known:
                parts = parse_xml(request("GET", location, {"uploadId": upload_id, "max-parts": "1"}), location)
                if parts.find("Part") is None:
                    found.append(upload_id)
        return found


STORE: Store = S3Store()
