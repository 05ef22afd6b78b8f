from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features import Order
from autopatch.storage import fs
from autopatch.storage.location import locate_url

_VOCABULARIES = ("tokenizer.json", "tekken.json", "tiktoken.model", "tokenizer.model")


@patch("transformers.tokenization_utils_base:PreTrainedTokenizerBase.from_pretrained", order=Order.STORAGE + 1)
def tokenizer_listing(
    load: Function, cls: Any, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any
) -> Any:
    """Let a tokenizer load from a folder on the web, by asking for each vocabulary that it would look for.

    Why: it lists the folder, which a web server cannot do.
    """
    folder = locate_url(pretrained_model_name_or_path)
    if not (folder and folder.is_web and fs.lookup.is_folder(folder)):
        return load(cls, pretrained_model_name_or_path, *args, **kwargs)
    with fs.prefetch.listing_of(folder, _VOCABULARIES):
        return load(cls, pretrained_model_name_or_path, *args, **kwargs)
