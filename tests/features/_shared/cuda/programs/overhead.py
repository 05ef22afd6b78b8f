"""Where the translation is, and is not, in the way of a call."""

import inspect
import os
import sys

import torch
from torch import nn

import autopatch

# They have no device among their arguments, but are about one.
ABOUT_DEVICES = {"cuda", "get_device", "record_stream", "is_autocast_enabled", "get_autocast_dtype"}


def our_calls(work):
    calls = []
    work()  # the first time, torch imports modules, which passes through our import hook
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
    work()
    sys.setprofile(None)
    return sorted({code.co_name for code in calls if code.co_filename.startswith(os.path.dirname(autopatch.__file__))})


def check_computing_calls_none_of_our_code():
    x = torch.ones(3, 2, 8, device="cuda")
    layers = nn.Sequential(nn.Linear(8, 8), nn.Softmax(-1), nn.GELU(), nn.Dropout()).cuda()
    assert our_calls(lambda: (nn.functional.scaled_dot_product_attention(layers(x), x, x) + x).backward(x)) == []
    assert our_calls(lambda: x.to("cuda")), "the profile would not have seen a wrapper"
    assert torch._C._len_torch_function_stack() + torch._C._len_torch_dispatch_stack() == 0


def check_operators_that_take_no_device_are_not_wrapped():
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
    wrapped = {name for (space, name), found in operators.items() if inspect.getattr_static(space, name) is not found}
    assert len(operators) > 1000 and "cuda" in wrapped
    assert wrapped <= ABOUT_DEVICES, wrapped
