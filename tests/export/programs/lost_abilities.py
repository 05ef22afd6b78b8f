"""Programs that use an export feature, or only have it on."""

import contextlib
import inspect
import io

import safetensors.torch
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import autopatch


def save():
    torch.save({"w": torch.ones(2)}, "w.pt")
    safetensors.torch.save_file({"w": torch.ones(2)}, "w.safetensors")


def load():
    for _ in range(2):
        torch.load("w.pt")


def load_safetensors():
    for _ in range(2):
        safetensors.torch.load_file("w.safetensors")


def build():
    torch.nn.Linear(2, 2)


def train():
    save(), load(), load_safetensors(), build()
    import torch.onnx  # noqa: F401

    assert [row for row in autopatch.status() if row.state == "failed"] == []


def under_fake_mode(loader):
    with contextlib.suppress(Exception), FakeTensorMode():  # most old versions refuse the load
        globals()[loader]()


def export():
    for _ in range(2):
        torch.onnx.export(torch.nn.ReLU(), (torch.ones(1),), io.BytesIO())


def export_with_dynamo():
    with contextlib.suppress(Exception):  # an old torch needs an old onnxscript for it
        if "dynamo" in inspect.signature(torch.onnx.export).parameters:
            torch.onnx.export(torch.nn.ReLU(), (torch.ones(1),), "m.onnx", dynamo=True)
        else:
            torch.onnx.dynamo_export(torch.nn.ReLU(), torch.ones(1))


def with_files(name, *args):
    save()
    globals()[name](*args)
