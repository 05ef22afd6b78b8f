"""Programs whose repository, the working folder, has a module with the name of a library."""

import importlib
import os
import sys

sys.path.insert(0, os.getcwd())


def import_own(name):
    module = importlib.import_module(name)
    assert vars(module).keys() - {"IS_OWN"} == {key for key in vars(module) if key.startswith("__")}

    import torch

    torch.save(torch.nn.Linear(512, 512).state_dict(), "w.pt")
    print(module.IS_OWN, *torch.load("w.pt"))


def export():
    import torch

    torch.onnx.export(torch.nn.ReLU(), (torch.ones(1),), "m.onnx", dynamo=False)
