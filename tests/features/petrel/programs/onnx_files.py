"""Export, load and run models with external data in a bucket, and print what is left or refused."""

import atexit
import gc
import glob
import os

import torch  # first: conda-forge's build needs its own libstdc++, and wheels load the system's

# isort: split
import onnx
import onnxruntime

import autopatch

ROOT = os.environ["ROOT"]

model, x = torch.nn.Linear(64, 64).eval(), torch.randn(2, 64)


def check(source):
    session = onnxruntime.InferenceSession(source)
    if not (child := os.fork()):  # a child that lets go of the session leaves the files to its parent
        atexit._run_exitfuncs()
        os._exit(0)
    os.waitpid(child, 0)
    session.set_providers(["CPUExecutionProvider"])  # reads the files again
    (output,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
    torch.testing.assert_close(torch.from_numpy(output), model(x))


torch.onnx.export(model, (x,), ROOT + "/out/m.onnx", dynamo=True, verbose=False)
torch.onnx.export(model, (x,), ROOT + "/out/old.onnx", dynamo=False)
onnx.checker.check_model(ROOT + "/out/m.onnx")
proto = onnx.load(ROOT + "/out/m.onnx")
check(proto.SerializeToString())
onnx.save(proto, ROOT + "/out/again.onnx", save_as_external_data=True, location="weights.bin")
for name in ("m", "old", "again"):
    check(f"{ROOT}/out/{name}.onnx")
gc.collect()
print(glob.glob(os.environ["AUTOPATCH_CACHE_DIR"] + "/*/scratch/*"))

proto = onnx.load(ROOT + "/out/again.onnx", load_external_data=False)
for tensor in proto.graph.initializer:
    for entry in tensor.external_data[:1]:
        entry.value = "../out/weights.bin"
onnx.save(proto, ROOT + "/other/escaping.onnx")
for attempt in (
    lambda: onnx.load(ROOT + "/other/escaping.onnx"),
    lambda: onnxruntime.InferenceSession(ROOT + "/out/missing.onnx"),
):
    try:
        attempt()
    except OSError as error:
        print(error.strerror)

autopatch.disable()
try:
    check(ROOT + "/out/m.onnx")
except Exception as error:
    print(type(error).__name__)
