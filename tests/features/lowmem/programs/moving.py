"""Tensors that a module takes in unusual states, and unusual files. Each case asserts what it needs."""

import safetensors.torch
import torch
from torch import nn


def taken(tensor):
    nn.Module().register_buffer("taken", tensor)
    return tensor


def is_in_a_file(tensor):
    return not tensor.untyped_storage().resizable()


def a_storage_that_the_program_holds():
    tensor = torch.ones(512, 512)
    storage = tensor.untyped_storage()
    taken(tensor)
    storage.fill_(0)
    assert not tensor.any()


def flags_and_layouts():
    with torch.inference_mode():
        inferred = torch.ones(512, 512)
    assert is_in_a_file(taken(inferred)) and inferred.is_inference()

    ordinary = torch.randn(2, 64, 32, 32).contiguous(memory_format=torch.channels_last).requires_grad_()
    before = ordinary.tolist(), ordinary.stride(), ordinary._version
    with torch.inference_mode():
        taken(ordinary)
    assert is_in_a_file(ordinary) and (ordinary.tolist(), ordinary.stride(), ordinary._version) == before
    ordinary.sum().backward()
    assert ordinary.grad.all()


def while_torchscript_traces():
    def function(x):
        return taken(x + 1) * 2

    assert (torch.jit.trace(function, torch.ones(512, 512))(torch.zeros(512, 512)) == 2).all()


def values_that_share_a_byte():
    packed = torch.arange(8, dtype=torch.uint8)
    safetensors.torch.save_file({"packed": packed.view(torch.float4_e2m1fn_x2), "w": torch.ones(512, 512)}, "w")
    state = safetensors.torch.load_file("w")
    assert state["packed"].view(torch.uint8).equal(packed) and state["w"].all()
