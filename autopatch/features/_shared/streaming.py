"""Patches that write weights from the arena into an ONNX model's external data."""

import sys
from typing import Any

import numpy

from autopatch.compat.torch_export import WRITES_WEIGHTS_ONE_BY_ONE
from autopatch.engine.patch import Function, patch
from autopatch.export.weights import arena, tensors


@patch(
    "onnx_ir:Tensor.tofile",
    "torch.onnx._internal.exporter._core:TorchTensor.tofile",
    unless=WRITES_WEIGHTS_ONE_BY_ONE.unmet,
)
def stream_weights(tofile: Function, /, self: Any, file: Any) -> Any:
    """Write a weight that lives in a file piece by piece, and let go of the pages that were read.

    Why: otherwise the whole model is resident by the end of the save.
    """
    raw = self.raw
    if isinstance(raw, numpy.ndarray):
        address = raw.ctypes.data
    else:
        address = raw.untyped_storage().data_ptr() if tensors.is_plain(raw) else 0
    is_packed = self.dtype.bitwidth < 8
    if self.nbytes < tensors.SMALLEST or is_packed or sys.byteorder != "little" or not arena.holds(address):
        return tofile(self, file)
    return tensors.write_array(self.numpy(), file)
