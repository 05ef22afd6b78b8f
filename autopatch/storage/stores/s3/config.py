"""Which server a location is on, and with which credentials: from `petreloss.conf`, else from the AWS chain."""

import errno
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.configprovider import ConfiguredEndpointProvider
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError

from autopatch.base import forks, settings
from autopatch.base.originals import open, os
from autopatch.storage.location import Location
from autopatch.storage.stores.s3 import petreloss
from autopatch.storage.stores.s3.logs import quietly

DEFAULT_REGION = "us-east-1"
DEFAULT_ATTEMPTS = 12
_CONF_VARIABLE = "AUTOPATCH_PETREL_CONF"
_DEFAULT_CONF = "~/petreloss.conf"
# A cluster of another file carries that file's path in its name, so its locations mean the same in every process.
_CLUSTER_NAME = re.compile(r"(.*?)(?:\.conf-((?:[0-9a-f]{2})+))?", re.DOTALL)
AWS_ERRORS = (BotoCoreError, ClientError, RuntimeError)  # the last is botocore's for credentials that stay expired


@dataclass(frozen=True, eq=False)
class Cluster:
    name: str  # empty for the AWS chain
    source: str
    endpoint: str
    region: str
    credentials: Any = field(repr=False)  # botocore's, which refresh themselves; None is anonymous
    verify: bool | str  # or the path of a CA bundle
    virtual_hosts: bool
    attempts: int
    endpoint_in: Callable[[str], str] | None = None  # where each region has an endpoint of its own
    server_side_encryption: str = ""
    kms_key_id: str = ""
    storage_class: str = ""
    requester_pays: bool = False

    def how_to_set(self, key: str, value: str) -> str:
        """The remedy in an error."""
        if self.name:
            return f"set {key} = {value} under [{self.name}] in {self.source}"
        return f"set AUTOPATCH_PETREL_OPTIONS={key}={value}"


_clusters: dict[str, Cluster] = {}
_last_good: dict[str, Cluster] = {}
forks.in_child(_clusters.clear)  # credentials hold locks and connections
forks.in_child(_last_good.clear)


def cluster_of(location: Location) -> Cluster:
    cluster = _clusters.get(location.cluster)
    if cluster is None:
        try:
            cluster = _clusters[location.cluster] = _last_good[location.cluster] = load(location.cluster)
        except OSError as cause:
            if location.cluster in _last_good:  # whoever rotates the keys may be in the middle of writing the file
                return _last_good[location.cluster]
            raise OSError(cause.errno, cause.strerror, location.path) from None
    return cluster


def full_name(location: Location) -> str:
    """The same for every spelling of one cluster."""
    return cluster_of(location).name + _split(location.cluster)[1]


def own_conf(path: str) -> str:
    """Check a file that a program names, and return its full path. Empty if it stands for the usual configuration."""
    path, default = os.path.abspath(os.path.expanduser(path)), os.path.expanduser(_DEFAULT_CONF)
    if path == os.path.abspath(settings.path(_CONF_VARIABLE) or default) or (
        path == default and not os.path.lexists(path)  # programs spell out the default
    ):
        return ""
    _read_conf(path)
    return path


def under_conf(location: Location, path: str) -> Location:
    """The location on its cluster as the file at `path` defines it."""
    return location._replace(cluster=f"{location.cluster}.conf-{os.fsencode(path).hex()}")


def _split(cluster: str) -> tuple[str, str]:
    """The name, and the file from `under_conf` if there is one."""
    match = _CLUSTER_NAME.fullmatch(cluster)
    assert match
    return match[1], os.fsdecode(bytes.fromhex(match[2] or ""))


def forget(location: Location) -> None:
    """Read the configuration again at the next request: someone may have rotated the keys."""
    _clusters.pop(location.cluster, None)


def cluster_names() -> list[str]:
    conf = _read_conf()
    return list(conf[2]) if conf and conf[2] else [""]


def load(name: str) -> Cluster:
    """Raises EINVAL and never ENOENT, which callers would take for a missing object."""
    name, own = _split(name)
    conf = _read_conf(own)
    if conf is None and name:
        raise _invalid(f"unknown cluster {name!r}: there is no ~/petreloss.conf, and {_CONF_VARIABLE} is not set")
    if conf is None:
        try:
            with quietly():
                return _from_aws_chain()
        except (*AWS_ERRORS, ValueError) as cause:
            raise _invalid(f"AWS configuration: {cause}") from None
    path, defaults, clusters = conf
    try:
        return _from_section(path, *_choose(name, defaults, clusters))
    except ValueError as cause:
        raise _invalid(f"{path}: {cause}") from None


def _invalid(reason: str) -> OSError:
    return OSError(errno.EINVAL, reason)


def _read_conf(own: str = "") -> tuple[str, petreloss.Section, dict[str, petreloss.Section]] | None:
    chosen = settings.path(_CONF_VARIABLE)
    path = own or chosen or os.path.expanduser(_DEFAULT_CONF)
    if not (own or chosen) and not os.path.lexists(path):
        return None
    try:
        with open(path, "rb") as file:
            return path, *petreloss.parse(file.read())
    except OSError as cause:
        named_by = f"{_CONF_VARIABLE}=" if chosen and not own else ""
        raise _invalid(f"cannot read {named_by}{path}: {cause.strerror}") from None
    except ValueError as cause:
        raise _invalid(f"{path}: {cause}") from None


def _choose(
    name: str, defaults: petreloss.Section, clusters: dict[str, petreloss.Section]
) -> tuple[str, petreloss.Section]:
    clusters = clusters or {"default": defaults}
    name = name or defaults.get("default_cluster", "")
    if not name and len(clusters) > 1:
        raise ValueError(f"set default_cluster under [DEFAULT], or write CLUSTER:s3://; it has {', '.join(clusters)}")
    matches = [name] if name in clusters else [each for each in clusters if name.lower() in ("", each.lower())]
    if len(matches) != 1:
        raise ValueError(f"unknown cluster {name!r}; it has {', '.join(clusters)}")
    return matches[0], clusters[matches[0]]


def _from_section(path: str, name: str, section: petreloss.Section) -> Cluster:
    def switch(key: str, default: bool) -> bool:
        value = settings.parse_switch(section[key]) if section.get(key) else default
        if value is None:
            raise ValueError(f"{key} of [{name}] must be True or False")
        return value

    host = section.get("endpoint_url") or section.get("host_base")
    if not host:
        raise ValueError(f"[{name}] has no host_base")
    if "://" not in host:
        host = f"{'https' if switch('enable_https', host.rstrip('/').endswith(':443')) else 'http'}://{host}"
    access_key, secret_key = section.get("access_key", ""), section.get("secret_key", "")
    if bool(access_key) != bool(secret_key):
        raise ValueError(f"[{name}] needs both access_key and secret_key, or neither for anonymous access")
    if not (access_key.isascii() and access_key.isprintable()):
        raise ValueError(f"access_key of [{name}] holds a character that no key has")
    style = section.get("address_style", "").lower() or "non-virtual"
    if style not in ("non-virtual", "path", "auto", "virtual"):
        raise ValueError(f"address_style of [{name}] must be non-virtual or virtual")
    retries = section.get("get_retry_max") or str(DEFAULT_ATTEMPTS - 1)
    if not retries.isdecimal():
        raise ValueError(f"get_retry_max of [{name}] must be a whole number")
    return Cluster(
        name=name,
        source=path,
        endpoint=_checked_endpoint(host, f"host_base of [{name}]"),
        region=section.get("region") or section.get("region_name") or DEFAULT_REGION,
        credentials=Credentials(access_key, secret_key, method="petreloss.conf") if access_key else None,
        verify=switch("verify_ssl", True) and (_ca_bundle(settings.path("AWS_CA_BUNDLE")) or True),
        virtual_hosts=style == "virtual",
        attempts=int(retries) + 1,
    )


def _from_aws_chain() -> Cluster:
    session = botocore.session.Session()
    profile = session.get_scoped_config()
    region = os.environ.get("AWS_REGION") or session.get_config_variable("region") or DEFAULT_REGION
    configured = None
    if not session.get_config_variable("ignore_configured_endpoint_urls"):
        configured = ConfiguredEndpointProvider(session.full_config, profile, "s3").provide()

    def aws_endpoint(region: str) -> str:
        with quietly():
            client = session.create_client("s3", region_name=region, config=Config(signature_version=UNSIGNED))
        return str(client.meta.endpoint_url)

    style = (session.get_config_variable("s3") or {}).get("addressing_style", "auto")
    return Cluster(
        name="",
        source="the AWS variables and files",
        endpoint=_checked_endpoint(configured.strip(), "the endpoint URL") if configured else aws_endpoint(region),
        region=region,
        credentials=session.get_credentials(),
        verify=_ca_bundle(session.get_config_variable("ca_bundle")) or True,
        virtual_hosts=style == "virtual" or (style == "auto" and not configured),
        attempts=session.get_config_variable("max_attempts") or DEFAULT_ATTEMPTS,
        endpoint_in=None if configured else aws_endpoint,
    )


def _ca_bundle(configured: str | None) -> str:
    return configured or settings.path("REQUESTS_CA_BUNDLE")


def _checked_endpoint(url: str, what: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in url or len(url.split()) != 1:  # the value is not shown: it may hold a password
        raise ValueError(f"{what} must look like http://host:port or https://host")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
