from typing import Any

import tokenizers

from autopatch.engine.patch import patch
from autopatch.features.petrel.hub import copy_of
from autopatch.features.petrel.paths import Function


@patch("tokenizers:Tokenizer.from_pretrained")
def hub_bare_tokenizer(load: Function, /, identifier: Any, *args: Any, **kwargs: Any) -> Any:
    """Let the tokenizers library look in `AUTOPATCH_PETREL_HUB` first.

    Why: it downloads `tokenizer.json` without transformers.
    """
    if folder := copy_of(identifier, args[0] if args else kwargs.get("revision")):
        return tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    return load(identifier, *args, **kwargs)
