"""polars' own S3 client, which a query needs to fetch only what it uses. It is told our endpoint and keys."""

import fnmatch
import glob
import inspect
import itertools
import os
import time
from functools import partial
from typing import TYPE_CHECKING, Any

from autopatch.engine.patch import Function
from autopatch.storage import fs, writes
from autopatch.storage.location import Location
from autopatch.storage.stores import objects
from autopatch.storage.workers import for_each

if TYPE_CHECKING:
    from autopatch.storage.stores.s3.config import Cluster
    from autopatch.storage.stores.s3.dialect import Dialect

_AT_ONCE = 16
_KEYS_LAST = 60  # seconds; botocore renews temporary keys minutes before they end


def find_all(locations: list[Location], *, expands: bool) -> dict[Location, Location]:
    """What to tell that client, which knows no links and no unsent files. Empty if it would misread or fail to list."""
    found = {}

    def find(location: Location) -> None:
        names = location.key.split("/")
        fixed = list(itertools.takewhile(lambda name: not (expands and glob.has_magic(name)), names))
        start, pattern = fs.lookup.resolve(location.at("/".join(fixed))), "/".join(names[len(fixed) :])
        for draft in [*writes.drafts.at(start), *writes.drafts.inside(start)]:
            draft.sync()
        if not pattern and not fs.lookup.is_folder(start):
            found[location] = start
        elif not _has_link(start, pattern or "*") and _lists_v2(start):
            found[location] = start.child(pattern) if pattern else start._replace(names_folder=True)

    for_each(find, set(locations), _AT_ONCE)
    return found if len(found) == len(set(locations)) else {}


def _has_link(folder: Location, pattern: str) -> bool:
    """Only an object that is small enough to be one costs a request."""
    wanted = glob.escape(folder.prefix) + pattern.replace("**/", "*")
    return any(
        fs.lookup.is_link(each.location)
        for page in objects.pages(folder, recursive=True)
        for each in page.objects
        if 0 < each.size <= fs.links.LONGEST and fnmatch.fnmatchcase(each.location.key, wanted)
    )


def _lists_v2(folder: Location) -> bool:
    """The only listing that it knows. On OBS and COS a lack of it may not have shown in our own first page."""
    return _dialect_of(folder).lists_v2 and _cluster_of(folder).vendor not in ("obs", "cos")


def unsent_options(location: Location) -> list[str]:
    """Those of the cluster's that a write by that client could lack. polars drops an option that it does not know."""
    return [name for name in ("server_side_encryption", "storage_class") if getattr(_cluster_of(location), name)]


def arguments(function: Function, locations: list[Location], kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """The keyword arguments of a scan or a sink, with ours. None if that client cannot be told enough."""
    buckets = {each.at("") for each in locations}
    if len(buckets) > 1 or "credential_provider" not in inspect.signature(function).parameters:
        return None
    cluster = _cluster_of(bucket := buckets.pop())
    if isinstance(cluster.verify, str) and not cluster.endpoint.startswith("http:"):  # a CA bundle
        return None
    options = {"allow_invalid_certificates": not cluster.verify, "aws_skip_signature": not cluster.credentials}
    options |= {"aws_request_payer": True} if cluster.requester_pays else {}
    ours = {name: str(value).lower() for name, value in options.items()}
    if not cluster.endpoint_in:  # at AWS, polars finds the bucket's region
        learnt = _dialect_of(bucket)
        endpoint, region = learnt.endpoint_and_region(cluster)
        scheme, _, host = endpoint.partition("://")
        virtual_hosts = cluster.virtual_hosts or learnt.needs_virtual_hosts
        ours |= {
            "aws_endpoint_url": f"{scheme}://{bucket.bucket}.{host}" if virtual_hosts else endpoint,
            "aws_virtual_hosted_style_request": str(virtual_hosts).lower(),
            "aws_allow_http": "true",
            "aws_region": region,
        }
        if "AWS_ENDPOINT_URL_S3" in os.environ:  # it would win, and this cluster's keys would go there
            ours["aws_endpoint_url_s3"] = ours["aws_endpoint_url"]
    provider = partial(_keys, bucket) if cluster.credentials else None  # so a pickled query holds no secret
    return kwargs | {"storage_options": ours | (kwargs.get("storage_options") or {}), "credential_provider": provider}


def _cluster_of(location: Location) -> "Cluster":
    from autopatch.storage.stores.s3 import config  # with botocore, which a program that uses no bucket does without

    return config.cluster_of(location)


def _dialect_of(location: Location) -> "Dialect":
    from autopatch.storage.stores.s3 import dialect

    return dialect.of(location)


def _keys(bucket: Location) -> tuple[dict[str, str], int]:
    keys = _cluster_of(bucket).credentials.get_frozen_credentials()
    found = {"aws_access_key_id": keys.access_key, "aws_secret_access_key": keys.secret_key}
    return found | ({"aws_session_token": keys.token} if keys.token else {}), int(time.time()) + _KEYS_LAST
