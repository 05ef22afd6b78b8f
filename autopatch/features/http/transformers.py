from collections.abc import Sequence
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features import Order
from autopatch.storage import fs
from autopatch.storage.location import locate_url

_OUTSIDE = Order.STORAGE - 1
_VOCABULARIES = ("tokenizer.json", "tekken.json", "tiktoken.model", "tokenizer.model")


def _with_listing(names: Sequence[str], load: Function, cls: Any, path: Any, /, *args: Any, **kwargs: Any) -> Any:
    location = locate_url(path)
    if not (location and location.is_web and (folder := fs.lookup.as_web_folder(location))):
        return load(cls, path, *args, **kwargs)
    with fs.prefetch.listing_of(folder, names):
        return load(cls, folder.url, *args, **kwargs)


@patch("transformers.tokenization_utils_base:PreTrainedTokenizerBase.from_pretrained", order=_OUTSIDE)
def web_tokenizer(load: Function, cls: Any, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Let a tokenizer load from a folder on the web, by asking for each vocabulary that it would look for.

    Why: it lists the folder, which a web server cannot do.
    """
    return _with_listing(_VOCABULARIES, load, cls, pretrained_model_name_or_path, *args, **kwargs)


@patch("transformers.modeling_utils:PreTrainedModel.from_pretrained", order=_OUTSIDE)
def web_model(load: Function, cls: Any, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Let a model load from a folder on the web.

    Why: it lists the folder to look for a distributed checkpoint. All else it asks for by name.
    """
    return _with_listing((), load, cls, pretrained_model_name_or_path, *args, **kwargs)
