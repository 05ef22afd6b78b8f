"""Which cluster a location is on: a section of `petreloss.conf`, else a vendor's variables or the AWS chain."""

import errno
import re

from botocore.exceptions import BotoCoreError, ClientError

from autopatch.base import forks
from autopatch.base.originals import os
from autopatch.storage.configuration import options, petreloss
from autopatch.storage.configuration.petreloss import Conf, host_of
from autopatch.storage.configuration.vendors import VENDORS, Vendor
from autopatch.storage.location import Location
from autopatch.storage.stores.s3.cluster import DEFAULT_REGION as DEFAULT_REGION
from autopatch.storage.stores.s3.cluster import Cluster as Cluster
from autopatch.storage.stores.s3.cluster import from_aws_chain, from_section, from_vendor
from autopatch.storage.stores.s3.logs import quietly

# A cluster of another file carries that file's path in its name, so its locations mean the same in every process.
_CLUSTER_NAME = re.compile(r"(.*?)(?:\.conf-((?:[0-9a-f]{2})+))?", re.DOTALL)
_ONLY_DEFAULTS = "default"  # the cluster of a file that keeps its server under `[DEFAULT]`
AWS_ERRORS = (BotoCoreError, ClientError, RuntimeError)  # the last is botocore's for credentials that stay expired

# By the cluster's name and the scheme
_clusters: dict[tuple[str, str], Cluster] = {}
_last_good: dict[tuple[str, str], Cluster] = {}
forks.in_child(_clusters.clear)  # credentials hold locks and connections
forks.in_child(_last_good.clear)


def cluster_of(location: Location) -> Cluster:
    cluster = _clusters.get(spelling := (location.cluster, location.scheme))
    if cluster is None:
        try:
            cluster = _clusters[spelling] = _last_good[spelling] = load(*spelling)
        except OSError as cause:
            if spelling in _last_good:  # whoever rotates the keys may be in the middle of writing the file
                return _last_good[spelling]
            raise OSError(cause.errno, cause.strerror, location.path) from None
    return cluster


def full_name(location: Location) -> str:
    """The same for every spelling of one cluster."""
    return cluster_of(location).identity + _split(location.cluster)[1]


def own_conf(path: str) -> str:
    """Check a file that a program names, and return its full path. Empty if it stands for the usual configuration."""
    path, default = os.path.abspath(os.path.expanduser(path)), os.path.expanduser(petreloss.DEFAULT_PATH)
    if path == os.path.abspath(petreloss.usual_path()) or (
        path == default and not os.path.lexists(path)  # programs spell out the default
    ):
        return ""
    petreloss.read(path)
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
    _clusters.pop((location.cluster, location.scheme), None)


def all_clusters() -> list[Cluster]:
    """For `doctor`. A section with a vendor's name is read as that scheme reads it."""
    conf = petreloss.read()
    sections = list(conf.clusters) if conf else []
    found = [load(name, name.lower() if conf and _is_vendors(conf, name) else "s3") for name in sections]
    if not conf or _default_names(conf) in ([], [_ONLY_DEFAULTS]):
        found.insert(0, load(""))
    return found + [
        load("", scheme)
        for scheme, vendor in VENDORS.items()
        if vendor.has_variables() and not (conf and conf.find(scheme))
    ]


def load(name: str, scheme: str = "s3") -> Cluster:
    """Raises EINVAL and never ENOENT, which callers would take for a missing object."""
    name, own = _split(name)
    if problems := options.problems():
        raise _invalid(problems[0])
    conf = petreloss.read(own)
    if conf is None and name:
        missing = f"there is no {petreloss.DEFAULT_PATH}, and {petreloss.VARIABLE} is not set"
        raise _invalid(f"unknown cluster {name!r}: {missing}")
    if scheme in VENDORS and not (conf and (name or conf.find(scheme))):
        return _from_variables(VENDORS[scheme], conf)
    if conf is None or not (name or scheme in VENDORS or conf.defaults.get("default_cluster") or _default_names(conf)):
        try:
            with quietly():
                return from_aws_chain()
        except (*AWS_ERRORS, ValueError) as cause:
            raise _invalid(f"AWS configuration: {cause}") from None
    try:
        return _from_conf(conf, name, scheme)
    except ValueError as cause:
        raise _invalid(f"{conf.path}: {cause}") from None


def _invalid(reason: str) -> OSError:
    return OSError(errno.EINVAL, reason)


def _from_variables(vendor: Vendor, conf: Conf | None) -> Cluster:
    if not vendor.has_variables():
        raise _invalid(vendor.how_to_configure())
    try:
        return from_vendor(vendor, conf, "")
    except ValueError as cause:
        raise _invalid(str(cause)) from None


def _from_conf(conf: Conf, name: str, scheme: str) -> Cluster:
    if scheme in VENDORS:
        return from_vendor(VENDORS[scheme], conf, _section(conf, name or scheme))
    name = name or conf.defaults.get("default_cluster") or _default_name(conf)
    if name.lower() == _ONLY_DEFAULTS and _default_names(conf) == [_ONLY_DEFAULTS]:
        return from_section(conf, _ONLY_DEFAULTS)
    name = _section(conf, name)
    if _is_vendors(conf, name) and not host_of(conf.defaults | conf.clusters[name]):
        return from_vendor(VENDORS[name.lower()], conf, name)
    return from_section(conf, name)


def _section(conf: Conf, name: str) -> str:
    if not (found := conf.find(name)):
        raise ValueError(f"unknown cluster {name!r}; it has {', '.join(conf.clusters) or _ONLY_DEFAULTS}")
    return found


def _default_name(conf: Conf) -> str:
    if len(names := _default_names(conf)) > 1:
        raise ValueError(f"set default_cluster under [DEFAULT], or write CLUSTER:s3://; it has {', '.join(names)}")
    return names[0]


def _default_names(conf: Conf) -> list[str]:
    """What a plain `s3://` could mean. Vendors' sections come last, so that adding one does not move it."""
    if ordinary := [name for name in conf.clusters if not _is_vendors(conf, name)]:
        return ordinary
    if host_of(conf.defaults) or not conf.clusters:
        return [_ONLY_DEFAULTS]
    return [name for name, own in conf.clusters.items() if host_of(own)]


def _is_vendors(conf: Conf, name: str) -> bool:
    """Whether the section has a vendor's name, and needs no endpoint from `[DEFAULT]`."""
    vendor = VENDORS.get(name.lower())
    return bool(vendor and vendor.finds_endpoint_in(conf.clusters[name]))
