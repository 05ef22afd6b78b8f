"""Patches of torch's exporter."""

from collections.abc import Callable
from typing import Any

from autopatch.engine.patch import patch


@patch("torch.onnx._internal.exporter._registration:ONNXRegistry.from_torchlib", requires="torch>=2.9")
def correct_translations(from_torchlib: Callable[..., Any], /, cls: Any, *args: Any, **kwargs: Any) -> Any:
    """Put correct translations before the stock ones, and after those of `custom_translation_table`.

    Why: some stock translations ignore an argument, overflow, or send integers through floats.
    """
    from autopatch.features.onnx_fix import table

    registry = from_torchlib(cls, *args, **kwargs)
    table.install(registry)
    return registry
