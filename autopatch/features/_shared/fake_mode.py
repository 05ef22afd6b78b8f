"""Whether a checkpoint that is loaded now comes as fake tensors, so that its bytes need not be read."""

import sys

from autopatch.compat.torch_export import FILLS_FAKE_WEIGHTS, is_in_fake_mode
from autopatch.engine import registry


def in_fake_mode() -> bool:
    """It does not import torch."""
    return sys.modules.get("torch._subclasses.fake_tensor") is not None and is_in_fake_mode()


def reads_headers_only() -> bool:
    return registry.is_enabled("fake-weights") and in_fake_mode() and bool(FILLS_FAKE_WEIGHTS)
