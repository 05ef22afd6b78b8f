"""Working on chosen rows of a batch, as stochastic depth does."""

from collections.abc import Sequence

import torch
from torch import Tensor


def scaled_index_add(
    input: Tensor, index: Tensor, source: Tensor, scaling: Tensor | None = None, alpha: float = 1.0
) -> Tensor:
    """Adds to `input` in place."""
    added = source if scaling is None else source * scaling
    return input.index_add_(0, index, added.to(input.dtype), alpha=alpha)


def index_select_cat(sources: Sequence[Tensor], indices: Sequence[Tensor]) -> Tensor:
    """The chosen rows of all sources, in one flat tensor."""
    return torch.cat([source.index_select(0, rows).view(-1) for source, rows in zip(sources, indices, strict=True)])
