"""A server with its credentials, made from a section of `petreloss.conf`, a vendor's variables or the AWS chain."""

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

from autopatch.base import settings
from autopatch.base.originals import os
from autopatch.storage.configuration import options
from autopatch.storage.configuration.petreloss import Conf, Section, host_of
from autopatch.storage.configuration.vendors import VENDORS, Vendor
from autopatch.storage.stores.s3.logs import quietly

DEFAULT_REGION = "us-east-1"
DEFAULT_ATTEMPTS = 12
_NO_DOMAIN = re.compile(r"[^.]*|[\d.]+")  # `localhost` or an address, so no bucket's name can go in front
_OF_ONE_SERVER = ("region", "address_style", "verify_ssl")  # in `[DEFAULT]` these are about the site's own
_MEANT_AS_HOST = ("endpoint", "endpoint-url", "host", "host-base", "server", "url")


@dataclass(frozen=True, eq=False)
class Cluster:
    name: str  # of its section. Empty for the AWS chain and for a vendor's variables.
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
    vendor: str = ""  # the scheme whose defaults it has
    identity: str = ""  # the same for every spelling that reaches this server through these settings

    @property
    def label(self) -> str:
        return self.name or self.vendor or "default"

    def how_to_set(self, key: str, value: str) -> str:
        """The remedy in an error."""
        if self.name:
            return f"set {key} = {value} under [{'DEFAULT' if self.name == 'default' else self.name}] in {self.source}"
        if settings.text(options.VARIABLE):
            return f"put {key}={value} in {options.VARIABLE}"
        return f"set {options.VARIABLE}={key}={value}"


def from_section(conf: Conf, name: str) -> Cluster:
    own, place = conf.clusters.get(name, {}), f"[{name}]"
    section = conf.defaults | own
    if "access_key" in own:  # a token belongs to its keys
        section["session_token"] = own.get("session_token", "")
    if not (host := host_of(section)):
        raise ValueError(f"{place} has no host_base")
    chosen = options.from_variable() | options.checked(conf.defaults, "[DEFAULT]") | options.checked(own, place)
    return Cluster(
        name=name,
        source=conf.path,
        endpoint=_checked_endpoint(_with_scheme(host, section, place, https=False), f"host_base of {place}"),
        region=chosen.get("region") or DEFAULT_REGION,
        credentials=_credentials(section, place, "petreloss.conf"),
        identity=name,
        **_fields(chosen),
    )


def from_vendor(vendor: Vendor, conf: Conf | None, name: str) -> Cluster:
    """From the section `name`, or without one from the variables. The endpoint and the keys come from that alone."""
    if conf and name:
        own, place, source = conf.clusters[name], f"[{name}]", conf.path
    else:
        own, place = vendor.from_variables(), f"the variables for {vendor.scheme}://"
        source = place
    shared = {key: value for key, value in (conf.defaults if conf else {}).items() if key not in _OF_ONE_SERVER}
    chosen = options.from_variable() | options.checked(shared, "[DEFAULT]") | {"region": ""}
    chosen |= options.checked(own, place)
    region = vendor.region_id(chosen["region"])
    if not (host := host_of(own)):
        host = _vendors_host(vendor, own | {"region": region}, place)
        if conf and name and "access_key" in own and _is_another_servers(vendor, conf, name):
            advice = f"if they are for {vendor.scheme}://, add host_base = {host}"
            raise ValueError(f"the keys of {place} seem to be another server's; {advice}")
    has_domain = not _NO_DOMAIN.fullmatch(re.sub(r"^.*://|[:/].*$", "", host))
    endpoint = _checked_endpoint(_with_scheme(host, own, place, https=has_domain), f"the endpoint of {place}")
    parts = urlsplit(endpoint)
    if parts.path and (parts.hostname or "").endswith(vendor.domain):  # R2's console shows it so. Keys would shift.
        raise ValueError(f"the endpoint of {place} must end with its host; the bucket's name goes in each location")
    return Cluster(
        name=name,
        source=source,
        endpoint=endpoint,
        region=vendor.region_of(parts.hostname or "", region) or DEFAULT_REGION,
        credentials=_credentials(own, place, "petreloss.conf" if name else "env"),
        vendor=vendor.scheme,
        # With a host of its own, the section is the server that `NAME:s3://` reaches too.
        identity=name if name and host_of(own) else f"{name}:{vendor.scheme}",
        **_fields(chosen, virtual_hosts=vendor.virtual_hosts and has_domain),
    )


def from_aws_chain() -> Cluster:
    session, chosen = botocore.session.Session(), options.from_variable()
    profile = session.get_scoped_config()
    region = chosen.get("region") or os.environ.get("AWS_REGION") or session.get_config_variable("region")
    configured = None
    if not session.get_config_variable("ignore_configured_endpoint_urls"):
        configured = ConfiguredEndpointProvider(session.full_config, profile, "s3").provide()

    def aws_endpoint(region: str) -> str:
        with quietly():
            client = session.create_client("s3", region_name=region, config=Config(signature_version=UNSIGNED))
        return str(client.meta.endpoint_url)

    region = region or DEFAULT_REGION
    style = (session.get_config_variable("s3") or {}).get("addressing_style", "auto")
    return Cluster(
        name="",
        source="the AWS variables and files",
        endpoint=_checked_endpoint(configured.strip(), "the endpoint URL") if configured else aws_endpoint(region),
        region=region,
        credentials=session.get_credentials(),
        endpoint_in=None if configured else aws_endpoint,
        **_fields(
            chosen,
            virtual_hosts=style == "virtual" or (style == "auto" and not configured),
            attempts=session.get_config_variable("max_attempts") or DEFAULT_ATTEMPTS,
            ca_bundle=session.get_config_variable("ca_bundle"),
        ),
    )


def _fields(
    chosen: Section, *, virtual_hosts: bool = False, attempts: int = DEFAULT_ATTEMPTS, ca_bundle: str | None = None
) -> dict[str, Any]:
    """What the options decide. The keyword arguments hold where they are silent."""
    ca_bundle = ca_bundle or settings.path("AWS_CA_BUNDLE") or settings.path("REQUESTS_CA_BUNDLE")
    style, retries = chosen.get("address_style"), chosen.get("get_retry_max")
    encryption = chosen.get("server_side_encryption", "")
    return {
        "verify": chosen.get("verify_ssl") != "false" and (ca_bundle or True),
        "virtual_hosts": style == "virtual" if style else virtual_hosts,
        "attempts": int(retries) + 1 if retries else attempts,
        "server_side_encryption": encryption,
        "kms_key_id": chosen.get("kms_key_id", "") if encryption.startswith("aws:kms") else "",
        "storage_class": chosen.get("storage_class", ""),
        "requester_pays": chosen.get("requester_pays") == "true",
    }


def _credentials(section: Section, place: str, method: str) -> Credentials | None:
    keys = access_key, secret_key, token = [section.get(key, "") for key in options.CREDENTIAL_KEYS]
    if bool(access_key) != bool(secret_key):
        raise ValueError(f"{place} needs both access_key and secret_key, or neither for anonymous access")
    for key, value in zip(options.CREDENTIAL_KEYS, keys, strict=True):
        if key != "secret_key" and not (value.isascii() and value.isprintable()):  # these two go into headers
            raise ValueError(f"{key} of {place} holds a character that no key has")
    return Credentials(access_key, secret_key, token or None, method) if access_key else None


def _is_another_servers(vendor: Vendor, conf: Conf, name: str) -> bool:
    """For `lab:gs://` and the like, where the section names no host."""
    if name.lower() in VENDORS:
        return name.lower() != vendor.scheme
    return bool(host_of(conf.defaults)) and vendor.host_key != "account_id"  # which no other server has


def _vendors_host(vendor: Vendor, section: Section, place: str) -> str:
    for key in _MEANT_AS_HOST:
        if section.get(key):  # ignoring it would send the keys and the data to the public endpoint
            raise ValueError(f"{key} of {place} is not a known key; write host_base")
    if not vendor.finds_endpoint_in(section):
        raise ValueError(f"{place} needs {vendor.host_key} or host_base")
    value = section.get(vendor.host_key, "")
    if not re.fullmatch(r"[a-z0-9-]*", value, re.ASCII | re.IGNORECASE):  # or the keys could go to another domain
        raise ValueError(f"{vendor.host_key} of {place} must consist of letters, digits and hyphens")
    return vendor.host.format(value)


def _with_scheme(host: str, section: Section, place: str, *, https: bool) -> str:
    if "://" in host:
        return host
    given = section.get("enable_https")
    is_secure = settings.parse_switch(given) if given else https or host.rstrip("/").endswith(":443")
    if is_secure is None:
        raise ValueError(f"enable_https of {place} must be True or False")
    return f"{'https' if is_secure else 'http'}://{host}"


def _checked_endpoint(url: str, what: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in url or len(url.split()) != 1:  # the value is not shown: it may hold a password
        raise ValueError(f"{what} must look like http://host:port or https://host")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
