from collections.abc import Sequence
from functools import partial
from typing import Any

from autopatch.compat.transformers import downloads_no_urls
from autopatch.engine.patch import Function, patch
from autopatch.features import Order
from autopatch.storage import fs
from autopatch.storage.location import locate_url

_OUTSIDE = Order.STORAGE - 1
_VOCABULARIES = ("tokenizer.json", "tekken.json", "tiktoken.model", "tokenizer.model")
_FINDERS_OF_ADAPTERS = [
    f"transformers.{module}:find_adapter_config_file"
    for module in ("utils", "modeling_utils", "models.auto.auto_factory", "pipelines")
]


def _with_listing(names: Sequence[str], load: Function, path: Any, /, *args: Any, **kwargs: Any) -> Any:
    location = locate_url(path)
    if not (location and location.is_web and (folder := fs.lookup.as_web_folder(location))):
        return load(path, *args, **kwargs)
    with fs.prefetch.listing_of(folder, names):
        return load(folder.url, *args, **kwargs)


@patch("transformers.tokenization_utils_base:PreTrainedTokenizerBase.from_pretrained", order=_OUTSIDE)
def web_tokenizer(load: Function, cls: Any, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Let a tokenizer load from a folder on the web, by asking for each vocabulary that it would look for.

    Why: it lists the folder, which a web server cannot do.
    """
    return _with_listing(_VOCABULARIES, partial(load, cls), pretrained_model_name_or_path, *args, **kwargs)


@patch("transformers.modeling_utils:PreTrainedModel.from_pretrained", order=_OUTSIDE)
def web_model(load: Function, cls: Any, /, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
    """Let a model load from a folder on the web.

    Why: it lists the folder to look for a distributed checkpoint. All else it asks for by name.
    """
    return _with_listing((), partial(load, cls), pretrained_model_name_or_path, *args, **kwargs)


@patch("transformers.utils.peft_utils:find_adapter_config_file", aliases=_FINDERS_OF_ADAPTERS, order=_OUTSIDE)
def web_adapter(find: Function, /, model_id: Any, *args: Any, **kwargs: Any) -> Any:
    """Ask a folder on the web by name whether it holds an adapter.

    Why: some versions list the folder for that.
    """
    return _with_listing(["adapter_config.json"], find, model_id, *args, **kwargs)


@patch("transformers.utils.hub:is_remote_url", unless=downloads_no_urls)
def web_folder(is_url: Function, /, url_or_filename: Any) -> Any:
    """Let transformers 4 take an address that is no file for a folder.

    Why: it takes every address for a single file, and downloads that by itself.
    """
    location = locate_url(url_or_filename)
    return is_url(url_or_filename) and not (location and location.is_web and fs.lookup.as_web_folder(location))
