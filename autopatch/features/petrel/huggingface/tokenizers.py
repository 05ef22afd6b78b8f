import contextlib
import os
from typing import Any

import tokenizers

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.huggingface.hub import copy_of
from autopatch.storage.fs.staging import readable, writable
from autopatch.storage.location import locate

_MODELS = ("BPE", "WordPiece", "WordLevel")
_CONSTRUCTED = {
    "bert_wordpiece": "WordPiece",
    "byte_level_bpe": "BPE",
    "char_level_bpe": "BPE",
    "sentencepiece_bpe": "BPE",
}


@patch("tokenizers:Tokenizer.from_file")
def load_tokenizer(load: Function, /, path: Any) -> Any:
    """Load a remote `tokenizer.json`.

    Why: the path is opened in native code.
    """
    with readable(path) as local:
        return load(local)


@patch("tokenizers:Tokenizer.save")
def save_tokenizer(save: Function, self: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Write `tokenizer.json` to a bucket.

    Why: the path is opened in native code.
    """
    with writable(path) as local:
        return save(self, local, *args, **kwargs)


@patch("tokenizers:Tokenizer.train")
def train_tokenizer(train: Function, self: Any, /, files: Any, *args: Any, **kwargs: Any) -> Any:
    """Train a tokenizer on remote text.

    Why: the paths are opened in native code.
    """
    if not (isinstance(files, list | tuple) and any(map(locate, files))):
        return train(self, files, *args, **kwargs)
    with contextlib.ExitStack() as copies:
        return train(self, [copies.enter_context(readable(each)) for each in files], *args, **kwargs)


@patch(
    *(f"tokenizers.models:{model}.{method}" for model in _MODELS for method in ("read_file", "from_file")),
    # Not the classes under their own names, or no tokenizer could be pickled.
    aliases=[f"tokenizers.implementations.{module}:{model}" for module, model in _CONSTRUCTED.items()],
)
def load_vocabulary(load: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Read remote `vocab.json`, `vocab.txt` and `merges.txt` files.

    Why: the paths are opened in native code.
    """
    with contextlib.ExitStack() as copies:
        local = {name: copies.enter_context(readable(kwargs[name])) for name in kwargs.keys() & {"vocab", "merges"}}
        return load(*(copies.enter_context(readable(each)) for each in args), **kwargs | local)


@patch("tokenizers.models:Model.save")
def save_vocabulary(save: Function, self: Any, /, folder: Any, *args: Any, **kwargs: Any) -> Any:
    """Write a model's vocabulary files to a bucket.

    Why: the paths are opened in native code.
    """
    if not locate(folder):
        return save(self, folder, *args, **kwargs)
    with writable(folder, folder=True) as local:
        return [os.path.join(folder, os.path.basename(each)) for each in save(self, local, *args, **kwargs)]


@patch("tokenizers:Tokenizer.from_pretrained")
def hub_bare_tokenizer(load: Function, /, identifier: Any, *args: Any, **kwargs: Any) -> Any:
    """Let the tokenizers library look in `AUTOPATCH_PETREL_HUB` first.

    Why: it downloads `tokenizer.json` without transformers.
    """
    if folder := copy_of(identifier, args[0] if args else kwargs.get("revision")):
        return tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    return load(identifier, *args, **kwargs)
