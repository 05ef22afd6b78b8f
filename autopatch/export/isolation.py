"""Compute for a check, so that it neither depends on the program's modes nor moves its random stream."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from autopatch.compat.torch_export import outside_fake_mode


@contextmanager
def isolated() -> Iterator[None]:
    with (
        outside_fake_mode(),
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(),
        torch.autocast("cpu", enabled=False),
        torch._C.DisableTorchFunction(),
    ):
        torch.default_generator.manual_seed(0)
        yield
