"""Each operation of the `Store` protocol as S3 requests."""

import errno
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from xml.sax.saxutils import escape

from autopatch.storage.location import Location
from autopatch.storage.stores.protocol import SECOND, Attributes, Body, Object, Page, Server, Store, Written
from autopatch.storage.stores.s3 import conditions, config, copying, deleting, dialect, listing, reading, refusals, wire
from autopatch.storage.stores.s3.client import parse_xml, request
from autopatch.storage.stores.s3.multipart import S3Multipart

_CLOCK_SECONDS = 2  # the Date header shows no less


class S3Store(Store):
    def server(self, location: Location) -> Server:
        cluster, can = config.cluster_of(location), dialect.of(location).capabilities
        return Server(config.full_name(location), cluster.endpoint, can, bool(cluster.server_side_encryption))

    def describe_servers(self) -> list[dict[str, str]]:
        return [
            {
                "cluster": cluster.label,
                "endpoint": cluster.endpoint,
                "region": cluster.region,
                "credentials": cluster.credentials.method if cluster.credentials else "none (anonymous)",
                "source": cluster.source,
            }
            for cluster in config.all_clusters()
        ]

    def head(self, location: Location) -> Object:
        return reading.head(location)

    def peek(self, location: Location) -> Object | None:
        return reading.peek(location)

    def get(self, location: Location, length: int) -> tuple[Object, bytes]:
        return reading.get(location, length)

    def read(self, version: Object, piece: range, write: Callable[[int, memoryview], None]) -> None:
        reading.read(version, piece, write)

    def put(self, location: Location, body: Body, attributes: Attributes, expect: str | None = None) -> Written:
        headers = wire.attribute_headers(location, attributes) | wire.checksum(location, body)
        answer = conditions.send(location, expect, lambda more: request("PUT", location, {}, headers | more, body))
        return wire.written(answer, answer.headers["etag"])

    def try_conditions(self, location: Location, *, afresh: bool = False) -> None:
        conditions.learn(location, afresh=afresh)

    def copy(self, version: Object, target: Location, attributes: Attributes | None, *, pinned: bool) -> None:
        if attributes is None and "expires" in version.attributes:  # MinIO's copy leaves that one out
            attributes = version.attributes
        if attributes is None:
            headers = wire.placement_headers(target, version.attributes)
        else:
            headers = wire.attribute_headers(target, attributes) | {"x-amz-metadata-directive": "REPLACE"}
        copying.send(
            version,
            lambda source: request("PUT", target, {}, headers | source, server_work=version.size),
            pinned=pinned,
        )

    def delete(self, location: Location, expect: str | None = None) -> None:
        deleting.delete(location, expect)

    def delete_many(self, locations: Sequence[Location]) -> None:
        deleting.delete_many(locations)

    def delete_version(self, location: Location, version_id: str) -> bool:
        return deleting.delete_version(location, version_id)

    def purge(self, location: Location) -> bool:
        return deleting.purge(location)

    def pages(
        self, folder: Location, prefix: str, *, recursive: bool, page_size: int, after: str = ""
    ) -> Iterator[Page]:
        return listing.pages(folder, prefix, recursive=recursive, page_size=page_size, after=after)

    def buckets(self, root: Location) -> list[str]:
        return [each.findtext("Name", "") for each in parse_xml(request("GET", root), root).iter("Bucket")]

    def create_bucket(self, location: Location) -> None:
        """For the Petrel SDK. One that these keys own already is no error."""
        bucket, region, body = location.at(""), config.cluster_of(location).region, b""
        if region != config.DEFAULT_REGION:
            constraint = f"<LocationConstraint>{escape(region)}</LocationConstraint>"
            body = f"<CreateBucketConfiguration>{constraint}</CreateBucketConfiguration>".encode()
        try:
            request("PUT", bucket, body=body)
        except OSError as cause:
            if refusals.behind(cause).code != "BucketAlreadyOwnedByYou":
                raise

    def start_upload(self, location: Location, attributes: Attributes, *, copies: bool) -> S3Multipart:
        return S3Multipart(location, attributes, offer_crc32=not copies or dialect.of(location).is_express)

    def abort_upload(self, location: Location, upload_id: str, attempts: int | None = None) -> None:
        try:
            request("DELETE", location, {"uploadId": upload_id}, attempts=attempts)
        except OSError as cause:
            if cause.errno not in (errno.ECANCELED, errno.ENOENT):
                raise

    def empty_uploads(self, location: Location, since: float, until: float, known: Collection[str]) -> list[str]:
        prefix = location.key if dialect.of(location).capabilities.lists_any_prefix else location.parent.prefix
        answer = request("GET", location, {"uploads": "", "prefix": prefix}, on_bucket=True)
        skew = wire.clock_ns(answer) / SECOND - time.time()
        found = []
        for each in parse_xml(answer, location).iterfind("Upload"):
            if not (initiated := each.findtext("Initiated")):  # SeaweedFS does not say, so it may be another node's
                continue
            begun = wire.listed_time_ns(initiated) / SECOND - skew
            is_then = since - _CLOCK_SECONDS <= begun <= until + _CLOCK_SECONDS
            upload_id = each.findtext("UploadId", "")
            if is_then and each.findtext("Key") == location.key and upload_id not in known:
                parts = parse_xml(request("GET", location, {"uploadId": upload_id, "max-parts": "1"}), location)
                if parts.find("Part") is None:
                    found.append(upload_id)
        return found


STORE = S3Store()
