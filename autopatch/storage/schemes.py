"""The table of schemes: which URLs are locations, and which store serves each."""

from typing import NamedTuple


class Scheme(NamedTuple):
    canonical: str  # the spelling in `Location.url`, and so in the spool
    module: str  # holds the `STORE`. It is imported at first use.


_S3 = Scheme("s3", "autopatch.storage.stores.s3.store")

S3_SPELLINGS = ("s3", "petrel", "s3a", "s3n")
VENDOR_SCHEMES = ("obs", "oss", "cos", "gs", "r2")  # described in `configuration/vendors.py`

SCHEMES = dict.fromkeys(S3_SPELLINGS, _S3) | {name: Scheme(name, _S3.module) for name in VENDOR_SCHEMES}
ANY_SCHEME = f"(?:{'|'.join(SCHEMES)})"  # for regular expressions
WEB_STORE = "autopatch.storage.stores.http.store"  # not in SCHEMES, whose names we take over in fsspec and elsewhere


class Foreign(str):
    """A URL that is meant for a library's own client. It is no location, even if that library asks `os.path`."""


def is_served(scheme: str, cluster: str = "") -> bool:
    """Whether URLs of this canonical scheme are locations in this process."""
    if scheme in VENDOR_SCHEMES:
        from autopatch.storage.configuration import serving

        return bool(cluster) or serving.is_ours(scheme)
    return True
