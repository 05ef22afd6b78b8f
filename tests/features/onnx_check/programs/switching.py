"""Exports with the check turned on and off."""

import hashlib
import os
import pathlib
import random
import sys

import numpy
import torch

import autopatch


class Stateful(torch.nn.Module):
    def __init__(self, noisy):
        super().__init__()
        self.noisy = noisy
        self.layer, self.norm = torch.nn.Linear(300, 4), torch.nn.BatchNorm1d(4)
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls += 1
        x.mul_(2)
        return self.norm(self.layer(x)) + self.calls + (torch.rand(1) if self.noisy else 0)


def outcome(dynamo, noisy):
    random.seed(0), numpy.random.seed(0), torch.manual_seed(0)
    model, x = Stateful(noisy), torch.randn(5, 300)
    torch.onnx.export(model, (x,), "m.onnx", dynamo=dynamo, external_data=False, verbose=False)
    state = [each.tolist() for each in (x, *model.state_dict().values())]
    saved = hashlib.sha256(pathlib.Path("m.onnx").read_bytes()).hexdigest()
    return saved, state, model.training, random.random(), numpy.random.rand(), torch.rand(1).item()


def compare(exporter, kind):
    dynamo, noisy = exporter == "dynamo", kind == "noisy"
    results = []
    for features in ([], ["onnx-check"]):
        with autopatch.enabled(*features):
            results.append(outcome(dynamo, noisy))
    assert results[0] == results[1], (dynamo, noisy)


def export_wrongly(path, **options):
    pool = torch.nn.AvgPool2d(2, divisor_override=1).eval()
    torch.onnx.export(pool, (torch.ones(1, 1, 2, 2),), path, verbose=False, **options)


def after_a_checked_export():
    with autopatch.enabled("onnx-check"):
        outcome(dynamo=True, noisy=False)
    print("unchecked", file=sys.stderr)
    export_wrongly("wrong.onnx", dynamo=True)


def in_strict_mode(exporter):
    autopatch.enable("onnx-check")
    os.environ["AUTOPATCH_STRICT"] = "1"
    try:
        export_wrongly("refused.onnx", dynamo=exporter == "dynamo")
    except RuntimeError as error:
        print("4 in PyTorch, 1 in ONNX Runtime" in str(error), os.path.exists("refused.onnx"))
