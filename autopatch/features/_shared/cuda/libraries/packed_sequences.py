"""Sequences that are packed into one row, for a transformers model that has lost its flash attention."""

from typing import Any

from autopatch.compat.transformers import masks_packed_sequences
from autopatch.features._shared.cuda.arguments import Arguments
from autopatch.features._shared.cuda.target import Untranslatable


def keep_apart(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A forward pre-hook. It has the model mask by `position_ids`, which it does only with no cache and no mask."""
    call = Arguments(model.forward, args, kwargs)
    positions, mask, ends = call["position_ids"], call["attention_mask"], call["cu_seq_lens_q"]
    if mask is not None and (isinstance(mask, dict) or mask.dim() != 2 or not mask.all()):
        return None  # flash attention, too, follows a mask that hides something
    if positions is None and ends is not None and len(ends) > 2:
        raise _refusal(model, "pass position_ids that start again with each sequence")
    if positions is None or positions.dim() != 2 or not (positions[:, 1:] <= positions[:, :-1]).any():
        return None
    if call["past_key_values"] is not None:
        raise _refusal(model, "pass no past_key_values")
    if not any(masks_packed_sequences(each.__class__) for each in model.modules() if hasattr(each, "post_init")):
        raise _refusal(model, "pad the batch instead, or try a newer transformers and torch")
    call["attention_mask"] = None
    if call["use_cache"] or getattr(model.config, "use_cache", False):
        call["use_cache"] = False
    return tuple(call.args), call.kwargs


def _refusal(model: Any, advice: str) -> Untranslatable:
    return Untranslatable(
        f"{type(model).__name__} on packed sequences", f"without flash attention they would mix; {advice}"
    )
