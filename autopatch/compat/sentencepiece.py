"""How the versions of sentencepiece differ."""

from autopatch.base.versions import Versions

NORMALIZERS = Versions("sentencepiece>=0.2")
_TRAINS_IN_A_HELPER = Versions("sentencepiece>=0.1.97")


def trainers() -> list[str]:
    """The functions through which all training goes, as the targets of a patch."""
    names = ["_Train"] if _TRAINS_IN_A_HELPER else ["Train", "train"]
    return [f"sentencepiece:SentencePieceTrainer.{name}" for name in names]
