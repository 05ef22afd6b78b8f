"""How one bucket's server differs from AWS, as far as its answers have shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from autopatch.storage.location import Location
from autopatch.storage.stores.objects import TRIAL
from autopatch.storage.stores.protocol import Capabilities
from autopatch.storage.stores.s3 import config
from autopatch.storage.stores.s3.config import Cluster

_DIRECTORY_BUCKET = "--x-s3"  # S3 Express names them NAME--ZONE--x-s3


class Conditions(NamedTuple):
    """The spellings that the server obeys, as `conditions` names them. Empty where it obeys none."""

    create: str
    replace: str


@dataclass
class Dialect:
    """It starts as AWS's."""

    capabilities: Capabilities = field(default_factory=lambda: Capabilities(5 * 2**30, 5 * 2**30, most_parts=10_000))
    home: tuple[str, str] | None = None  # endpoint and region, where they are not the cluster's
    needs_virtual_hosts: bool = False
    is_express: bool = False
    has_served: bool = False
    is_minio: bool = False
    is_versioned: bool | None = None
    lists_v2: bool = True
    deletes_in_batches: bool = True
    pins_copies: bool = True
    quotes_etags: bool = True
    conditions: Conditions | None = None
    trial_versions: dict[str, list[str]] = field(default_factory=dict)  # by key, the oldest first

    def endpoint_and_region(self, cluster: Cluster) -> tuple[str, str]:
        return self.home or (cluster.endpoint, cluster.region)

    def note(self, key: str, headers: Mapping[str, str]) -> None:
        """What any success gives away."""
        self.has_served = True
        server = headers.get("server", "")
        self.is_minio |= server.startswith("MinIO")
        self.is_versioned = "x-amz-version-id" in headers or self.is_versioned
        if TRIAL in key and "x-amz-version-id" in headers:
            self.trial_versions.setdefault(key, []).append(headers["x-amz-version-id"])
        # Behind a proxy that renames the server, an object's own headers still tell.
        self.capabilities.real_folders |= server.startswith("SeaweedFS") or "seaweed-x-amz-etag" in headers

    def spelt(self, etag: str) -> str:
        return etag if self.quotes_etags else etag.strip('"')


_dialects: dict[tuple[str, str], Dialect] = {}


def of(location: Location) -> Dialect:
    cluster = config.cluster_of(location)
    key = cluster.endpoint, location.bucket
    return _dialects.get(key) or _dialects.setdefault(key, _first_guess(cluster, location.bucket))


def _first_guess(cluster: Cluster, bucket: str) -> Dialect:
    dialect = Dialect(is_express=bucket.endswith(_DIRECTORY_BUCKET))
    dialect.capabilities.lists_any_prefix = not dialect.is_express
    if cluster.endpoint_in:  # AWS itself
        dialect.capabilities.unequal_parts = True
        if dialect.is_express:
            zone = bucket.removesuffix(_DIRECTORY_BUCKET).rpartition("--")[2]
            dialect.home = (
                cluster.endpoint_in(cluster.region).replace("//s3.", f"//s3express-{zone}.", 1),
                cluster.region,
            )
    return dialect
