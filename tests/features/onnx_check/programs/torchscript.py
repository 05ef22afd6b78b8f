"""Exports by the TorchScript exporter, which every torch has."""

import inspect
import io

import torch
from torch import nn

OPTIONS = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv1d(3, 200, 3), nn.BatchNorm1d(200))

    def forward(self, inputs):
        _, x = inputs
        return self.layers(x), {"sum": x.sum()}


def traced():
    torch.onnx.export(Model().eval(), ([torch.ones(1), torch.randn(2, 3, 8)],), io.BytesIO(), **OPTIONS)


def scripted():
    model = torch.jit.script(nn.Linear(3, 2))
    torch.onnx.export(model, (torch.randn(4, 3),), io.BytesIO(), export_params=False, **OPTIONS)


def wrong():
    torch.onnx.export(nn.AvgPool2d(2, divisor_override=1), (torch.ones(1, 1, 2, 2),), "m.onnx", **OPTIONS)
