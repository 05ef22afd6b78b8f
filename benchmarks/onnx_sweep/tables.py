"""What the exporter sets up anew for each export, which takes longer than a small model does, is set up once."""

from functools import cache, wraps

import torch
from torch.export import exported_program
from torch.onnx._internal.exporter import _decomp, _registration

import autopatch
from benchmarks.onnx_sweep.exporting import OPSET

# The operators that stock has decomposed since this was last cleared, and that onnx-fix translates instead.
diverted = set()


def registries():
    """Stock's and onnx-fix's."""
    stock = _registration.ONNXRegistry.from_torchlib(opset_version=OPSET)
    with autopatch.enabled("onnx-fix"):
        fixed = _registration.ONNXRegistry.from_torchlib(opset_version=OPSET)
    _remember_decompositions(set(_decomp.get_onnx_implemented_overloads(fixed)))
    _remember_composites()
    return stock, fixed


def _remember_decompositions(translated_by_fix):
    create = _decomp.create_onnx_friendly_decomposition_table

    def watched(operator, decomposition):
        @wraps(decomposition)
        def decompose(*args, **kwargs):
            diverted.add(operator)
            return decomposition(*args, **kwargs)

        return decompose

    @cache
    def table(registered):
        found = create(registered)
        return found | {operator: watched(operator, found[operator]) for operator in translated_by_fix & found.keys()}

    _decomp.create_onnx_friendly_decomposition_table = lambda registered: dict(table(frozenset(registered)))


def _remember_composites():
    exported_program._collect_all_valid_cia_ops = cache(torch._export.utils._collect_all_valid_cia_ops)
    # Each export overrides every composite operator for every kind of device.
    for keys in (exported_program._AUTOGRAD_ALIAS_BACKEND_KEYS_TO_OVERRIDE, exported_program._BACKEND_KEYS_TO_OVERRIDE):
        keys[:] = [key for key in keys if key.name.removeprefix("Autograd") in ("CPU", "Meta")]
