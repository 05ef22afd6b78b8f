"""How the versions of pandas differ."""

from autopatch.base.versions import Ability, Versions

CHECKS_PARENT_FOLDERS = Versions("pandas>=1.4")

# Before, it swallows the errors of `close`.
RAISES_FAILED_UPLOADS = Ability(
    "pandas>=1.4.3", "pandas raises no error when its upload to a bucket fails", features=("petrel",)
)
