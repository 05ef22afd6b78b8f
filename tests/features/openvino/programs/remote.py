"""Save, read, convert and compile models in a bucket."""

import os

import torch  # first: conda-forge's build needs its own libstdc++, and wheels load the system's

# isort: split
import onnx
import openvino as ov

import autopatch

ROOT = os.environ["ROOT"]

model, x = torch.nn.Linear(64, 64).bfloat16(), torch.randn(2, 64)
ov.save_model(ov.convert_model(model, example_input=x), ROOT + "/m.xml")
torch.onnx.export(model.float(), (x,), "m.onnx", dynamo=False)
onnx.save(onnx.load("m.onnx"), ROOT + "/m.onnx", save_as_external_data=True, location="m.data")
os.remove("m.onnx")

core, exact = ov.Core(), {"INFERENCE_PRECISION_HINT": "f32"}
sources = [ROOT + "/m.xml", core.read_model(ROOT + "/m.xml"), core.read_model(ROOT + "/m.xml", ROOT + "/m.bin")]
sources += [ROOT + "/m.onnx", ov.convert_model(ROOT + "/m.onnx")]
for source in sources:
    torch.testing.assert_close(torch.from_numpy(ov.compile_model(source, "CPU", exact)(x.numpy())[0]), model(x))
autopatch.disable("petrel")
try:
    core.read_model(ROOT + "/m.xml")
except RuntimeError:
    print("stock cannot")
