"""The places that hold a function of safetensors, for the `aliases` of a patch."""

SAFETENSORS_FRAMEWORKS = [f"safetensors.{name}" for name in ("torch", "numpy", "flax", "tensorflow", "paddle", "mlx")]
SAFETENSORS_USERS = ("transformers.modeling_utils", "accelerate.utils.modeling", "peft.utils.save_and_load")


def safetensors_copies(name: str) -> list[str]:
    """Where a library that was imported before a feature was enabled has bound a function of safetensors."""
    return [f"{module}:{name}" for module in (*SAFETENSORS_FRAMEWORKS, *SAFETENSORS_USERS)]
