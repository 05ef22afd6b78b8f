"""Exports of well-known models, in tiny configurations."""

import torch
from onnxscript import opset20 as op

from tests.workloads import onnx_models


def export(name, **options):
    model, inputs, shapes = onnx_models.load(name, tiny=True)
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) / 8  # activations of a trained model's size
    torch.onnx.export(model, (), kwargs=inputs, dynamic_shapes=shapes, dynamo=True, verbose=False, **options)


def export_with_a_wrong_gelu():
    def tanh(self, approximate: str = "none"):
        return op.Gelu(self, approximate="tanh")

    export("MiniLM", custom_translation_table={torch.ops.aten.gelu.default: tanh})
