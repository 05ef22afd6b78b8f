"""Load a stack of layers from a checkpoint and export it: big_export.py make|real|fake|compare FOLDER WIDTH LAYERS."""

import sys

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

step, folder, width, depth = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
checkpoint, x = f"{folder}/weights.pt", torch.linspace(-1, 1, width)[None]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(width, width) for _ in range(depth))

    def forward(self, x):
        for layer in self.layers:
            x = x + layer(x).tanh()
        return x


def loaded():
    model = Model()
    model.load_state_dict(torch.load(checkpoint))
    return model.eval()


if step == "make":
    torch.manual_seed(0)
    torch.save(Model().state_dict(), checkpoint)
elif step == "real":
    torch.onnx.export(loaded(), (x,), f"{folder}/real.onnx", verbose=False)
elif step == "fake":
    with FakeTensorMode():
        model, example = loaded(), torch.empty(1, width)
    torch.onnx.export(model, (example,), f"{folder}/fake.onnx", verbose=False)
else:
    import onnxruntime

    expected = loaded()(x).detach()
    for name in ("real", "fake"):
        (actual,) = onnxruntime.InferenceSession(f"{folder}/{name}.onnx").run(None, {"x": x.numpy()})
        torch.testing.assert_close(torch.from_numpy(actual), expected, rtol=1e-3, atol=1e-3)
    print("RESULT both match")
