"""Models that ask transformers for flash attention get another with the same result."""

import re
from importlib.util import find_spec
from typing import Any

from autopatch.base import log
from autopatch.compat.transformers import CHECKS_ATTENTION_AT_INIT, PACKS_FOR_FLASH
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.libraries.packed_sequences import keep_apart
from autopatch.features._shared.cuda.target import target

_MODEL = "transformers.modeling_utils:PreTrainedModel"
_FLASH = re.compile(r"flash_attention_\d|kernels-community/.*flash-attn.*")

# Strings of our own, told from equal ones by identity. So every copy of a configuration shows that it asked for flash
# attention, while nothing is added to what it saves.
_REPLACEMENTS = {name: name.encode().decode() for name in ("sdpa", "eager")}


@patch(f"{_MODEL}._check_and_adjust_attn_implementation", unless=CHECKS_ATTENTION_AT_INIT.unmet)
def transformers_flash_attention(
    check: Function, self: Any, /, attn_implementation: Any, *args: Any, **kwargs: Any
) -> Any:
    """Give a model that asks for flash attention torch's `sdpa`, or `eager` where that would change the result.

    Why: transformers raises without CUDA's flash_attn, and its adapter for other devices ignores windows and soft caps.
    """
    if not _must_replace(attn_implementation, type(self), self.config):
        return check(self, attn_implementation, *args, **kwargs)
    return _marked(check(self, _replacement(self.config), *args, **kwargs), attn_implementation)


@patch(f"{_MODEL}._autoset_attn_implementation", unless=CHECKS_ATTENTION_AT_INIT.met)
def transformers_4_flash_attention(choose: Function, kind: type, /, config: Any, **kwargs: Any) -> Any:
    """Do the same where a class method chooses the attention.

    Why: older versions of transformers do it there, and also take `use_flash_attention_2=True`.
    """
    asked = "flash_attention_2" if kwargs.get("use_flash_attention_2") else config._attn_implementation
    if not _must_replace(asked, kind, config):
        return choose(kind, config, **kwargs)
    kwargs.pop("use_flash_attention_2", None)
    config._attn_implementation = _replacement(config)
    config = choose(kind, config, **kwargs)
    config._attn_implementation = _marked(config._attn_implementation, asked)
    return config


@patch(f"{_MODEL}.post_init", aliases=[f"{_MODEL}.set_attn_implementation"], unless=PACKS_FOR_FLASH.unmet)
def transformers_packed_sequences(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Keep sequences that are packed into one row apart, in a model whose flash attention was replaced.

    Why: flash attention always does. The others do only without a cache and a mask, and else mix them in silence.
    """
    result = original(self, *args, **kwargs)
    if _is_replacement(self.config._attn_implementation):
        for model in self.modules():
            if hasattr(model, "post_init") and keep_apart not in model._forward_pre_hooks.values():
                model.register_forward_pre_hook(keep_apart, with_kwargs=True)
    return result


def _is_replacement(name: Any) -> bool:
    return any(name is each for each in _REPLACEMENTS.values())


def _must_replace(asked: Any, kind: type, config: Any) -> bool:
    if _is_replacement(asked):  # for another model, which may support other kinds
        return True
    if not isinstance(asked, str) or not _FLASH.fullmatch(asked) or not (accelerator := target()):
        return False
    # A model's own code, unlike that in transformers, imports flash_attn itself.
    can_adapt = asked == "flash_attention_2" and kind.__module__.startswith("transformers.")
    has_adapter = accelerator.extension and find_spec(f"transformers.integrations.{accelerator.name}_flash_attention")
    return not (can_adapt and has_adapter and _asks_for_plain_attention(config) and _is_seen(accelerator.name))


def _asks_for_plain_attention(config: Any) -> bool:
    return not (_has_soft_cap(config) or _setting(config, "sliding_window") or _setting(config, "local_attention"))


def _is_seen(device: str) -> bool:
    from transformers import utils

    return bool(getattr(utils, f"is_torch_{device}_available")())


def _has_soft_cap(config: Any) -> bool:
    return bool(_setting(config, "attn_logit_softcapping"))


def _setting(config: Any, name: str) -> Any:
    return getattr(config, name, None) or getattr(getattr(config, "text_config", None), name, None)


def _replacement(config: Any) -> str | None:
    """None has transformers choose `sdpa` if the model supports it. That one knows no soft cap."""
    return "eager" if _has_soft_cap(config) else None


def _marked(chosen: str, asked: str) -> str:
    if not _is_replacement(asked):
        log.warning(f"{target().name}: {asked} needs a CUDA GPU, so transformers uses {chosen} in its place")
    return _REPLACEMENTS.get(chosen, chosen)
