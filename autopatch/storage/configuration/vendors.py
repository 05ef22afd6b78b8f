"""The stores that have a scheme of their own: their variables, their endpoints, and who else reaches them."""

import re
from typing import NamedTuple

from autopatch.base import settings
from autopatch.storage.configuration.petreloss import Section, host_of


class Keys(NamedTuple):
    """The variables of one set of credentials. Sets are never mixed."""

    access_key: str
    secret_key: str
    session_token: tuple[str, ...] = ()


class Vendor(NamedTuple):
    scheme: str
    keys: tuple[Keys, ...]
    host: str  # `{}` stands for the value of `host_key`
    host_key: str = ""
    host_variables: tuple[str, ...] = ()  # they give that value
    region_in_host: str = ""  # a pattern
    region: str = ""
    virtual_hosts: bool = False
    clients: tuple[str, ...] = ()  # packages and commands that are installed in order to reach this store
    libraries: tuple[str, ...] = ()  # packages that can reach it, and are mostly installed for something else

    @property
    def endpoint_variables(self) -> tuple[str, str]:
        return f"{self.scheme.upper()}_ENDPOINT", f"{self.scheme.upper()}_ENDPOINT_URL"

    @property
    def domain(self) -> str:
        return "." + ".".join(self.host.split(".")[-2:])

    def from_variables(self) -> Section:
        """What they say, as a section of `petreloss.conf` would. It may be incomplete."""
        section = {"host_base": _first(self.endpoint_variables), self.host_key: _first(self.host_variables)}
        for keys in self.keys:
            if (access_key := settings.text(keys.access_key)) and (secret_key := settings.text(keys.secret_key)):
                token = _first(keys.session_token)
                section |= {"access_key": access_key, "secret_key": secret_key, "session_token": token}
                break
        return {key: value for key, value in section.items() if value}

    def has_variables(self) -> bool:
        """Some alone are not enough: a program may give the rest to the vendor's own client."""
        section = self.from_variables()
        return "access_key" in section and self.finds_endpoint_in(section)

    def finds_endpoint_in(self, section: Section) -> bool:
        return bool(host_of(section) or not self.host_key or section.get(self.host_key))

    def region_id(self, region: str) -> str:
        """Consoles also show it with the service's name in front, as in `oss-cn-hangzhou`."""
        return re.sub(rf"^{self.scheme}[.-]", "", region.lower())

    def region_of(self, hostname: str, given: str) -> str:
        """To sign for. The endpoint's comes first: `TENCENTCLOUD_REGION` may be meant for another service."""
        found = re.fullmatch(self.region_in_host, hostname) if self.region_in_host else None
        return found[1] if found else given or self.region

    def how_to_configure(self) -> str:
        wanted = [*self.keys[0][:2], *self.host_variables[:1]]
        names = f"{', '.join(map(str, wanted[:-1]))} and {wanted[-1]}"
        if self.host_variables:
            names += f" (or {self.endpoint_variables[0]})"
        return f"no cluster is set for {self.scheme}://; set {names}, or add [{self.scheme}] to petreloss.conf"


def _first(variables: tuple[str, ...]) -> str:
    return next(filter(None, map(settings.text, variables)), "")


_ALL = (
    Vendor(
        "obs",
        keys=(Keys("OBS_ACCESS_KEY_ID", "OBS_SECRET_ACCESS_KEY", ("OBS_SECURITY_TOKEN",)),),
        host="obs.{}.myhuaweicloud.com",
        host_key="region",
        host_variables=("OBS_REGION",),
        region_in_host=r"obs\.([a-z]+-[a-z0-9-]+)\..+",  # its partners' clouds have other domains
        virtual_hosts=True,
        clients=("obsfs", "moxing", "obs", "obsutil"),
    ),
    Vendor(
        "oss",
        keys=(
            Keys("OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET", ("OSS_SESSION_TOKEN",)),
            Keys("OSS_ACCESS_KEY_ID", "OSS_SECRET_ACCESS_KEY", ("OSS_SESSION_TOKEN",)),
            Keys("ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET", ("ALIBABA_CLOUD_SECURITY_TOKEN",)),
        ),
        host="s3.oss-{}.aliyuncs.com",
        host_key="region",
        host_variables=("OSS_REGION",),
        region_in_host=r"(?:s3\.)?oss-(?!accelerate)(.+?)(?:-internal)?\.aliyuncs\.com",
        virtual_hosts=True,
        clients=("ossfs", "oss2", "alibabacloud_oss_v2", "osstorchconnector", "ossutil"),
    ),
    Vendor(
        "cos",
        keys=(
            Keys("COS_SECRET_ID", "COS_SECRET_KEY", ("COS_TOKEN",)),
            Keys(
                "TENCENTCLOUD_SECRET_ID",
                "TENCENTCLOUD_SECRET_KEY",
                ("TENCENTCLOUD_TOKEN", "TENCENTCLOUD_SECURITY_TOKEN"),
            ),
        ),
        host="cos.{}.myqcloud.com",
        host_key="region",
        host_variables=("COS_REGION", "TENCENTCLOUD_REGION"),
        region_in_host=r"cos(?:-internal)?\.(?!accelerate)([^.]+)\.(?:myqcloud\.com|tencentcos\.cn)",
        virtual_hosts=True,
        clients=("cosfs", "qcloud_cos", "coscli"),
    ),
    Vendor(
        "gs",
        keys=(Keys("GS_ACCESS_KEY_ID", "GS_SECRET_ACCESS_KEY"),),
        host="storage.googleapis.com",
        region="auto",
        clients=("gcsfs", "google.cloud.storage", "tensorflow", "tensorstore", "gsutil", "gcloud"),
        libraries=("pyarrow", "polars", "duckdb", "obstore", "lance"),
    ),
    Vendor(
        "r2",
        keys=(Keys("R2_ACCESS_KEY_ID", "R2_SECRET_ACCESS_KEY", ("R2_SESSION_TOKEN",)),),
        host="{}.r2.cloudflarestorage.com",
        host_key="account_id",
        host_variables=("R2_ACCOUNT_ID", "CLOUDFLARE_ACCOUNT_ID"),
        region="auto",
        libraries=("duckdb", "litdata", "mlflow"),
    ),
)
VENDORS = {vendor.scheme: vendor for vendor in _ALL}
