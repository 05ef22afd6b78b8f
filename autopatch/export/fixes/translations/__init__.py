"""Corrected translations, one module for each family of operators. A new module is found without being listed."""

import importlib
import pkgutil
from functools import partial
from typing import Any

from torch.onnx._internal.exporter._registration import OnnxDecompMeta

from autopatch.export.fixes.table import FIXES


def install(registry: Any) -> None:
    """Put them into the exporter's registry."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    for (operator, is_complex), translation in FIXES.items():
        known = [each.onnx_function for each in registry.get_decomps(operator) if each.is_complex == is_complex]
        function = partial(translation, known[0] if known else None)
        # Not marked as custom, so a user's own translation sorts before it.
        entry = OnnxDecompMeta(function, operator, signature=None, is_complex=is_complex, skip_signature_inference=True)
        name = operator.name() if hasattr(operator, "name") else operator
        registry.functions.setdefault(name, []).insert(0, entry)
