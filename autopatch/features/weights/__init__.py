"""What `lowmem` and `fake-weights` share: tensors that live in files, and how they reach an ONNX model."""

import sys

from autopatch.engine import registry

SAFETENSORS_FRAMEWORKS = [f"safetensors.{name}" for name in ("torch", "numpy", "flax", "tensorflow", "paddle", "mlx")]
SAFETENSORS_USERS = ("transformers.modeling_utils", "accelerate.utils.modeling", "peft.utils.save_and_load")


def safetensors_copies(name: str) -> list[str]:
    """Where a library that was imported before a feature was enabled has bound a function of safetensors."""
    return [f"{module}:{name}" for module in (*SAFETENSORS_FRAMEWORKS, *SAFETENSORS_USERS)]


def in_fake_mode() -> bool:
    """Whether the program is inside a `FakeTensorMode` of its own, not one of torch's compiler."""
    torch = sys.modules.get("torch")
    if not torch or torch.compiler.is_compiling():
        return False
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def reads_headers_only() -> bool:
    return registry.is_enabled("fake-weights") and in_fake_mode()
