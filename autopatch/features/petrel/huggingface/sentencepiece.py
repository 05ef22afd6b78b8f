import contextlib
import csv
import os
from typing import Any

from autopatch.compat.sentencepiece import NORMALIZERS, trainers
from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.fs.staging import readable
from autopatch.storage.location import locate

_OTHER_INPUTS = (
    *("seed_sentencepieces_file", "normalization_rule_tsv", "denormalization_rule_tsv"),
    *("control_symbols_file", "user_defined_symbols_file", "required_chars_file"),
)


@patch(
    "sentencepiece:SentencePieceProcessor.LoadFromFile", aliases=["sentencepiece:SentencePieceProcessor.load_from_file"]
)
def load_sentencepiece(load: Function, self: Any, /, filename: Any) -> Any:
    """Load remote sentencepiece models.

    Why: the path is opened in native code.
    """
    with readable(filename) as path:
        return load(self, path)


@patch("sentencepiece:SentencePieceNormalizer.__init__", unless=NORMALIZERS.unmet)
def load_normalizer(initialize: Function, self: Any, /, model_file: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Load a normalizer's remote model or rules.

    Why: the path is opened in native code.
    """
    with readable(model_file) as model, readable(kwargs.get("rule_tsv")) as rules:
        return initialize(self, model, *args, **(kwargs | {"rule_tsv": rules} if rules else kwargs))


@patch(*trainers())
def train_sentencepiece(train: Function, /, arg: Any = None, **kwargs: Any) -> Any:
    """Train on remote text, and write the model and the vocabulary to a bucket.

    Why: the trainer opens all of them in native code.
    """
    options = _parse_flags(arg) if isinstance(arg, str) else dict(kwargs)
    texts = options.get("input", [])
    texts = texts if isinstance(texts, list) else next(csv.reader([str(texts)]), [])
    prefix = locate(options.get("model_prefix"))
    if not (prefix or any(map(locate, [*texts, *map(options.get, _OTHER_INPUTS)]))):
        return train(arg, **kwargs)
    with contextlib.ExitStack() as files:
        if texts:
            options["input"] = [files.enter_context(readable(each)) for each in texts]
        for name in options.keys() & _OTHER_INPUTS:
            options[name] = files.enter_context(readable(options[name]))
        if prefix:
            folder = files.enter_context(fs.local_copies.write_folder(prefix.parent))
            options["model_prefix"] = os.path.join(folder, prefix.name)
        return train(None, **options)


def _parse_flags(text: str) -> dict[str, Any]:
    flags = (flag.removeprefix("--").partition("=") for flag in text.split(" ") if flag)
    return {name: value for name, _, value in flags}
