"""How the versions of peft differ."""

from autopatch.base.versions import Versions

LOADS_WEIGHTS_IN_A_HELPER = Versions("peft>=0.5")
ASKS_THE_HUB_FOR_FILES = Versions("peft>=0.9")
