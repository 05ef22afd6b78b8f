"""How the versions of datasets differ."""

from typing import Any

from autopatch.base.versions import Ability

# Before, it takes a location for the address of one file on the web.
FINDS_REMOTE_FILES = Ability(
    "datasets>=2.14", "load_dataset cannot look for data files in a bucket", features=("petrel",)
)


def has_storage_options(options: dict[str, Any] | None) -> bool:
    """Whether the program gave any. Older versions add the Hub's to every download."""
    return any(name != "hf" for name in options or ())
