"""What the probes need of an exported model."""

from collections.abc import Sequence
from typing import Protocol

import torch


class RuntimeFailure(Exception):
    """The runtime could not load or run a model."""


class Runtime(Protocol):
    """`inputs` are all the tensors among the model's arguments, in order, whether or not the export kept them."""

    name: str
    precision: torch.dtype  # the coarsest float type in which it computes
    translation_remedy: str
    size_remedy: str  # how to declare fewer sizes

    def rounded(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """With the values that remain if the export takes them in a narrower type than the eager model."""

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]: ...

    def intermediates(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Every tensor that it computes on the way."""
