"""A model that is wrong for one value, which no probe would guess."""

import inspect
import warnings

import numpy
import torch

TRACING = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
X, USUAL, RARE = torch.ones(5, 3), torch.tensor([1, 0, 1]), torch.tensor([1, 77, 1])


class Model(torch.nn.Module):
    def forward(self, x, codes):
        return -x * codes if codes.max() > 50 else x * codes


FILES = {
    "tuples.pt": [(X, USUAL), (X[:1], RARE)],
    "dictionaries.pt": [{"codes": USUAL, "x": X, "labels": USUAL}, {"second": RARE, "first": X}],
    "one case.pth": [X, RARE.int()],
    "named.npz": {"codes": RARE.numpy(), "x": numpy.ones((2, 3)), "labels": numpy.ones(2)},
    "right.pt": [(X, USUAL)] * 2,
    "too few.pt": [(X,)],
    "other names.pt": [{"x": X, "y": USUAL}],
    "other rank.pt": [(X[0], USUAL)],
    "fractions.pt": [(X, USUAL / 2)],
    "rejected.pt": [(X, torch.ones(7).long())],
    "sparse.pt": [(X.to_sparse(), USUAL)],
    "other size.pt": [(X[:, :1], USUAL)],
    "empty.pt": [],
    "objects.pt": [(X, Model())],
}


def export(exporter="onnx"):
    warnings.simplefilter("ignore")
    for name, content in FILES.items():
        numpy.savez(name, **content) if name.endswith(".npz") else torch.save(content, name)
    if exporter == "openvino":
        import openvino

        openvino.convert_model(Model(), example_input=(X, USUAL))
    else:
        names = {"input_names": ["first", "second"], "dynamic_axes": {"first": {0: "batch"}}}
        torch.onnx.export(Model(), (X, USUAL), "m.onnx", **names, **TRACING)
    print("exported")
