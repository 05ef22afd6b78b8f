"""Operators that take no device cost nothing, because they are not wrapped. benchmarks/cuda_step.py times a step."""

import json

import pytest

from tests.rigs.npu_device import with_simulated_npu

pytestmark = pytest.mark.slow

SURVEY = """
import inspect, json, os, sys
import torch
import autopatch

def our_calls(work):
    calls = []
    work()  # the first time, torch imports modules, which passes through our import hook
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
    work()
    sys.setprofile(None)
    return sorted({code.co_name for code in calls if code.co_filename.startswith(os.path.dirname(autopatch.__file__))})

nn, x = torch.nn, torch.ones(3, 2, 8, device="cuda")
layers = nn.Sequential(nn.Linear(8, 8), nn.Softmax(-1), nn.GELU(), nn.Dropout()).cuda()
report = {
    "computing": our_calls(lambda: (nn.functional.scaled_dot_product_attention(layers(x), x, x) + x).backward(x)),
    "moving": our_calls(lambda: x.to("cuda")),
    "modes": torch._C._len_torch_function_stack() + torch._C._len_torch_dispatch_stack(),
}

takes_device = {}
for schema in torch._C._jit_get_all_schemas():
    if schema.name.startswith("aten::"):
        name = schema.name.removeprefix("aten::")
        takes_device[name] = takes_device.get(name) or any("Device" in str(each.type) for each in schema.arguments)
spaces = {torch: "", torch.Tensor: "", torch.nn.functional: "", torch._C._nn: ""}
spaces |= {torch.linalg: "linalg_", torch.fft: "fft_", torch.special: "special_"}
operators = {
    (space, name): inspect.getattr_static(space, name)
    for space, prefix in spaces.items()
    for name in dir(space)
    if takes_device.get(prefix + name) is False
}
autopatch.disable(os.environ["AUTOPATCH"])
changed = [place for place, found in operators.items() if inspect.getattr_static(*place) is not found]
print(json.dumps(report | {"operators": len(operators), "wrapped": [name for _, name in changed]}))
"""

# They have no device among their arguments, but are about one.
ABOUT_DEVICES = {"cuda", "get_device", "record_stream", "is_autocast_enabled", "get_autocast_dtype"}


@pytest.mark.parametrize("feature", ["cpu", "npu"])
def test_operators_that_take_no_device_are_not_wrapped(run, feature):
    report = json.loads(run(SURVEY, features=feature, env=with_simulated_npu() if feature == "npu" else {}).stdout)
    assert report["operators"] > 1000 and "cuda" in report["wrapped"]
    assert set(report["wrapped"]) <= ABOUT_DEVICES
    assert (report["computing"], report["modes"]) == ([], 0)
    assert report["moving"], "the profile would not have seen a wrapper"
