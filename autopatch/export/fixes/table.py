"""Declare corrected translations, and put them into the exporter's registry."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from torch.onnx._internal.exporter._registration import OnnxDecompMeta

from autopatch.export.fixes import translations

Translation = Callable[..., Any]

_fixes: dict[tuple[Any, bool], Translation] = {}  # by operator, and whether it is for complex inputs


def fix(*operators: Any, complex: bool = False) -> Callable[[Translation], Translation]:
    """Declare the translation of some overloads.

    It is called with the stock translation (None if torch would decompose the operator) and the operator's arguments.
    It hands what stock gets right to stock, so that ordinary models keep the graph that runtimes know how to fuse.
    """

    def declare(translation: Translation) -> Translation:
        for operator in operators:
            if _fixes.setdefault((operator, complex), translation) is not translation:
                raise ValueError(f"{operator} has two fixes")
        return translation

    return declare


def refuse(what: str, instead: str) -> NoReturn:
    """Fail the export of something that ONNX cannot express."""
    raise NotImplementedError(f"onnx-fix: ONNX cannot express {what}, and the stock export would be wrong. {instead}")


def install(registry: Any) -> None:
    for module in pkgutil.iter_modules(translations.__path__):
        importlib.import_module(f"{translations.__name__}.{module.name}")
    for (operator, is_complex), translation in _fixes.items():
        known = [each.onnx_function for each in registry.get_decomps(operator) if each.is_complex == is_complex]
        entry = OnnxDecompMeta(
            partial(translation, known[0] if known else None),
            operator,
            signature=None,
            is_complex=is_complex,
            skip_signature_inference=True,
        )
        # Not marked as custom, so a user's own translation sorts before it.
        name = operator.name() if hasattr(operator, "name") else operator
        registry.functions.setdefault(name, []).insert(0, entry)
