"""The table of schemes: which URLs are locations, and which store serves each."""

from typing import NamedTuple


class Scheme(NamedTuple):
    canonical: str  # the spelling in `Location.url`, and so in the spool
    module: str  # holds the `STORE`. It is imported at first use.


_S3 = Scheme("s3", "autopatch.storage.stores.s3.store")

SCHEMES = {"s3": _S3, "petrel": _S3}
ANY_SCHEME = f"(?:{'|'.join(SCHEMES)})"  # for regular expressions


def is_served(scheme: str, cluster: str = "") -> bool:
    """Whether URLs of this canonical scheme are locations in this process."""
    return scheme == "s3"
