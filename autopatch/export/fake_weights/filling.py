"""Get a fake tensor's real values, or say why there are none."""

from typing import Any

import torch

from autopatch.export.fake_weights.recipes import View
from autopatch.export.fake_weights.recording import is_dense_fake


def why_unknown(fake: Any) -> str | None:
    """None if it has real values, or else the reason, worded to follow the weight's name."""
    if not is_dense_fake(fake):
        return "is sparse or has symbolic sizes"
    recipe = View.of(fake).recipe
    # A constant start, such as a norm's ones, is as made up as a random one.
    is_untrained = isinstance(fake, torch.nn.Parameter) and fake.requires_grad and fake.numel() and not recipe.files
    return recipe.why_unknown or ("was never loaded from a checkpoint" if is_untrained else None)


def real(fake: Any, name: str | None) -> Any:
    if reason := why_unknown(fake):
        raise RuntimeError(f"fake-weights: {name!r} {reason}")
    try:
        return View.of(fake).real()
    except OSError as cause:
        raise RuntimeError(f"fake-weights: {name!r} cannot be filled in: {cause}") from cause
