from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.fake_mode import reads_headers_only
from autopatch.features.petrel.huggingface.model_folder import reading_model
from autopatch.storage import fs
from autopatch.storage.location import locate


@patch("transformers.modeling_utils:PreTrainedModel.from_pretrained")
def list_model_once(load: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Answer the questions that `from_pretrained` asks about a remote folder from one listing.

    Why: each would be a round trip.
    """
    with reading_model(args, kwargs):
        return load(*args, **kwargs)


@patch(
    "transformers.utils.hub:get_checkpoint_shard_files",
    aliases=["transformers.modeling_utils:get_checkpoint_shard_files"],
)
def fetch_shards(find: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Download a model's remote shards side by side.

    Why: one shard is too small to keep the connections busy.
    """
    shards, metadata = find(*args, **kwargs)
    if not reads_headers_only() and (locations := list(filter(None, map(locate, shards)))):
        fs.prefetch.into_cache(locations)
    return shards, metadata
