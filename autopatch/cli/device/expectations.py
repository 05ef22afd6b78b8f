"""How a check is declared, and how it judges a result. Its docstring is what `doctor` shows for a pass."""

from collections.abc import Callable
from typing import Any

import torch

CHECKS: dict[str, Callable[[], None]] = {}

# Accelerators may compute float32 products at lower precision, as a GPU does with TF32.
FLOAT32 = 5e-3
HALF = 5e-2


class WrongResult(Exception):
    pass


def check(function: Callable[[], None]) -> Callable[[], None]:
    CHECKS[function.__name__.replace("_", " ")] = function
    return function


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongResult(otherwise)


def compare(what: str, found: Any, on_cpu: Any, tolerance: float = 0.0) -> None:
    """`tolerance` is relative to the largest value."""
    expect(found.shape == on_cpu.shape, f"{what} has shape {list(found.shape)}, not {list(on_cpu.shape)}")
    error = (found.detach().cpu().double() - on_cpu.detach().double()).abs().max().item()
    allowed = tolerance * on_cpu.abs().max().item()
    expect(error <= allowed, f"{what} differs from the CPU's by {error:.3g}, where {allowed:.3g} is allowed")


def sample(*shape: int) -> Any:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))
