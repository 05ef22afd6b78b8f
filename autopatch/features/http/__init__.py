"""Web addresses can be read wherever a path can."""

from autopatch.base import settings
from autopatch.engine import registry
from autopatch.engine.feature import Feature, Manifest
from autopatch.features import Order
from autopatch.features._shared import COMPILER, LAUNCHER, OPERATORS
from autopatch.features._shared.readers import READERS

_STDLIB = "opening descriptors os os_path links glob shutil forking"


def why_not_borrow() -> str | None:
    return "petrel is on, and its patches serve web addresses too" if registry.is_enabled("petrel") else None


def _setting_problems() -> list[str]:
    from autopatch.base import workspace

    return [] if why_not_borrow() else settings.problems(workspace.chosen_limit, workspace.chosen_root)


# petrel's patches work on any location.
BORROWED = Manifest(
    "autopatch.features.petrel",
    at_start=[f"stdlib.{name}" for name in _STDLIB.split()],
    after_import=READERS,
    unless=why_not_borrow,
)

FEATURE = Feature(
    "http",
    "http:// and https:// locations can be read wherever a path can",
    __name__,
    at_start=["stdlib"],
    after_import={
        "pandas.io.common": ["pandas"],
        "transformers.utils.hub": ["transformers"],
        "transformers.utils.peft_utils": ["transformers"],
        "transformers.tokenization_utils_base": ["transformers"],
        "transformers.modeling_utils": ["transformers"],
    },
    when_sought={"pip._internal": ["pip"]},  # so `doctor` does not import it, which would disable setuptools' distutils
    includes=[BORROWED, COMPILER, LAUNCHER, OPERATORS],
    yields_to="petrel",
    order=Order.STORAGE,
    setting_problems=_setting_problems,
)
