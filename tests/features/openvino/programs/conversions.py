"""Ordinary conversions. Each asserts what it needs."""

import contextlib
import copy
import os
import warnings

import torch  # first: conda-forge's build needs its own libstdc++, and wheels load the system's

# isort: split
import numpy
import openvino as ov
import torch.nn.functional as F
from openvino.frontend.pytorch import ModuleExtension
from torch import nn
from torch.utils._pytree import tree_flatten

warnings.simplefilter("ignore")
torch.manual_seed(0)

BF16, F16, E4M3, E5M2 = torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2
EXACT = {"INFERENCE_PRECISION_HINT": "f32"}
IDS, X = torch.tensor([[1, 5, 9, 2]]), torch.linspace(-2, 2, 4 * 64).reshape(1, 4, 64).bfloat16().float()


class Kinds(nn.Module):
    """Every kind of layer, tied weights, direct uses of a weight, casts and a branch."""

    def __init__(self):
        from transformers.pytorch_utils import Conv1D

        super().__init__()
        self.words, self.head = nn.Embedding(200, 64), nn.Linear(64, 200, bias=False)
        self.head.weight = self.words.weight
        self.conv1d, self.attention = Conv1D(64, 64), nn.MultiheadAttention(64, 4, batch_first=True)
        self.norms = nn.Sequential(nn.LayerNorm(64), nn.RMSNorm(64), nn.BatchNorm1d(4), nn.GroupNorm(2, 4))
        self.convs = nn.Sequential(nn.Conv2d(4, 64, 3), nn.BatchNorm2d(64), nn.ConvTranspose2d(64, 4, 3))
        self.direct, self.recurrent = nn.Linear(64, 64), nn.LSTM(64, 64, batch_first=True)
        self.register_buffer("shift", torch.randn(64))
        for parameter in self.parameters():
            parameter.data.normal_(std=0.15)

    @property
    def dtype(self):
        return next(self.parameters()).dtype

    def forward(self, ids, x):
        hidden = self.conv1d(self.words(ids) + x.to(self.dtype)) + self.shift
        hidden = hidden + self.attention(hidden, hidden, hidden)[0] + self.norms(hidden)
        hidden = hidden + self.convs(hidden.reshape(1, 4, 8, 8)).flatten(2) + self.recurrent(hidden)[0]
        if self.direct(hidden).std() > 0.1:
            hidden = hidden @ self.direct.weight.T.type_as(hidden) * self.direct.weight[0, 0]
        return {"logits": self.head(hidden), "hidden": hidden}


def outputs_of(converted, *inputs):
    feeds = [each.numpy() if isinstance(each, torch.Tensor) else each for each in inputs]
    return [torch.from_numpy(each) for each in ov.compile_model(converted, "CPU", EXACT)(feeds).to_tuple()]


def assert_matches(converted, expected, *inputs):
    torch.testing.assert_close(outputs_of(converted, *inputs), tree_flatten(expected)[0], rtol=0, atol=1e-3)


def saved_size(converted):
    ov.save_model(converted, "m.xml")
    return os.path.getsize("m.bin")


def state_of(model):
    tensors = [
        (name, id(each), each.dtype, each.float().tolist()) for name, each in model.state_dict(keep_vars=True).items()
    ]
    return tensors, [{name: id(value) for name, value in vars(each).items()} for each in model.modules()]


def each_kind_in_each_precision():
    full = sum(each.nbytes for each in Kinds().parameters())
    mixed = Kinds().to(BF16)
    mixed.words.to(E4M3), mixed.attention.to(F16), mixed.convs.to(E5M2)
    mixed.shift = torch.full((64,), 30.004)  # float16 would round it
    for model, share in [*((Kinds().to(each), each.itemsize / 4) for each in (BF16, F16, E4M3, E5M2)), (mixed, 0.5)]:
        before, expected = state_of(model), copy.deepcopy(model).float().eval()(IDS, X)
        converted = ov.convert_model(model, example_input=(IDS, X.bfloat16()))
        assert state_of(model) == before and model.training
        assert [each.element_type for each in (converted.inputs[1], *converted.outputs)] == [ov.Type.f32] * 3
        assert saved_size(converted) <= (share + 0.05) * full, (share, saved_size(converted) / full)
        assert_matches("m.xml", expected, IDS, X)


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.dtype = nn.Linear(64, 64).to(BF16), BF16
        self.register_buffer("memory", torch.zeros(1, 4, 64, dtype=BF16))
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, pair, skipped=None, named=None):
        self.calls += 1
        self.memory[:, :2] = self.layer(pair[0].to(self.dtype))[:, :2]
        rounded = pair[1].half()
        rounded.sub_(named["b"])
        return self.memory + self.layer(rounded.bfloat16()) * named["a"]


def nested_inputs_and_state():
    model = Nested()
    twin = copy.deepcopy(model).float()
    expected = twin.layer(X * 0.5 - 1) * 2
    expected[:, :2] += twin.layer(X)[:, :2]
    example = {
        "named": {"a": torch.full_like(X, 2).half(), "b": numpy.ones((1, 4, 64), "float16")},
        "pair": (X, X * 0.5),
    }
    before = state_of(model)
    for _ in range(2):
        converted = ov.convert_model(model, example_input=example)
        named = {"a": torch.full_like(X, 2), "b": torch.ones_like(X)}
        assert_matches(converted, expected, X, X * 0.5, *(named[each.any_name] for each in converted.inputs[2:]))
    assert state_of(model) == before and example["named"]["b"].dtype == numpy.float16


def small(dtype=BF16):
    return nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 64), nn.Sigmoid()).to(dtype)


def explicit_types():
    model = small()
    expected = copy.deepcopy(model).float()(X)
    for spec in ([([1, 4, 64], ov.Type.f16)], {"input": numpy.float16}, torch.float16):
        converted = ov.convert_model(model, input=spec, example_input=X)
        assert (converted.input().element_type, converted.output().element_type) == (ov.Type.f16, ov.Type.f32)
        assert_matches(converted, expected, X.half())


def without_a_trace():
    model = small()
    before, expected = state_of(model), copy.deepcopy(model).float()(X)
    for options in ({"input": [([1, 4, 64], ov.Type.f32)]}, {"example_input": X, "dynamo": True}):
        converted = ov.convert_model(model, **options)
        assert saved_size(converted) < 2.1 * 2 * 65 * 64 and state_of(model) == before
        assert_matches("m.xml", expected, X)


def extensions():
    model = small()
    first, _, second, _ = copy.deepcopy(model).float()

    def with_weights(module, operator, x):
        return operator(x, module.weight, module.bias)

    linear = ModuleExtension(nn.Linear, "aten::linear", lambda _, *args: F.linear(*args), with_weights)
    cases = [
        (ModuleExtension(nn.Tanh, "aten::relu"), second(first(X).relu()).sigmoid()),
        ([ModuleExtension(model[3], "aten::cos"), linear], second(first(X).tanh()).cos()),
        (ModuleExtension("1", "aten::sin"), second(first(X).sin()).sigmoid()),
        (ModuleExtension("1", "aten::sin", condition=lambda _: False), second(first(X).tanh()).sigmoid()),
    ]
    before = state_of(model)
    for extension, expected in cases:
        assert_matches(ov.convert_model(model, example_input=X, extension=extension), expected, X)
        assert state_of(model) == before


def interrupted():
    for dtype in (BF16, torch.float32):
        for failure in (ValueError, KeyboardInterrupt):

            def fail(*args, failure=failure):
                raise failure

            model = small(dtype).eval()
            before = state_of(model)
            with contextlib.suppress(RuntimeError, KeyboardInterrupt):
                ov.convert_model(model, example_input=X, extension=ModuleExtension(nn.Tanh, "aten::relu", convert=fail))
                raise AssertionError("it did not fail")
            assert state_of(model) == before and model(X.to(dtype)).dtype == dtype


def float32_is_left_alone():
    import autopatch

    def saved():
        ov.save_model(ov.convert_model(model, example_input=X), "m.xml", compress_to_fp16=False)
        with open("m.bin", "rb") as weights:
            return weights.read(), [each.get_type_name() for each in ov.Core().read_model("m.xml").get_ordered_ops()]

    model = small(torch.float32)
    ours = saved()
    autopatch.disable()
    assert ours == saved() and not model.training


class Treacherous(nn.Linear):
    def forward(self, x):
        return super().forward(x) + torch.jit.is_tracing()


def wrong():
    ov.convert_model(Treacherous(64, 2).half(), example_input=X)
