"""How the versions of Lightning differ. It has two distributions, and an image may hold two versions."""

from autopatch.base.versions import Versions

# These delete an earlier checkpoint wherever it is, on a disk too.
_SPARES_NONE = {"lightning.pytorch": Versions("lightning<2.1"), "pytorch_lightning": Versions("pytorch-lightning<2.1")}

CALLBACKS = {package: f"{package}.callbacks.model_checkpoint:ModelCheckpoint" for package in _SPARES_NONE}


def sparing_callbacks() -> list[str]:
    """The callbacks that ask `_should_remove_checkpoint`."""
    return [callback for package, callback in CALLBACKS.items() if not _SPARES_NONE[package]]


def spares_no_checkpoints() -> str | None:
    return None if sparing_callbacks() else "it is for lightning>=2.1"
