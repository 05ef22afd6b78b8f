"""Whether a checkpoint that is loaded now comes as fake tensors, so that its bytes need not be read."""

import sys

from autopatch.engine import registry


def in_fake_mode() -> bool:
    """Whether the program is inside a `FakeTensorMode` of its own, not one of torch's compiler."""
    torch = sys.modules.get("torch")
    if not torch or torch.compiler.is_compiling():
        return False
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def reads_headers_only() -> bool:
    return registry.is_enabled("fake-weights") and in_fake_mode()
