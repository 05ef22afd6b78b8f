from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.location import locate


@patch("transformers.tokenization_utils_tokenizers:TokenizersBackend.convert_to_native_format")
def read_plain_vocabulary(convert: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Load tokenizers from remote folders that have `vocab.json` or `vocab.txt`, and no `tokenizer.json`.

    Why: transformers hands these paths to native constructors.
    """
    from tokenizers import models

    options = convert(*args, **kwargs)
    vocab, merges = options.get("vocab"), options.get("merges")
    if locate(vocab) and locate(merges):
        options["vocab"], options["merges"] = models.BPE.read_file(vocab, merges)
    elif locate(vocab) and vocab.endswith((".txt", ".json")):
        options["vocab"] = (models.WordPiece if vocab.endswith(".txt") else models.WordLevel).read_file(vocab)
    return options
