"""Ordinary exports of many kinds. torch 2.7 uses a translation only if its parameters are named as the operator's."""

import contextlib
import functools
import io
import json
import logging
import warnings

import torch
import torch.nn.functional as F
from onnxscript import opset18 as op
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode

aten = torch.ops.aten


class Lambda(nn.Module):
    def __init__(self, function, **children):
        super().__init__()
        self.function = function
        for name, child in children.items():
            setattr(self, name, child)

    def forward(self, inputs):
        return self.function(self, *inputs)


def export(function, *inputs, children=None, path=None, **options):
    model = Lambda(function, **children or {}).eval()
    return torch.onnx.export(model, (list(inputs),), path, verbose=False, **{"dynamo": True} | options)


def facts_translations():
    def function(_, x, index, mask, large):
        image = x[None, None]
        return (
            torch.zeros(4).scatter_reduce(0, index, x[0] + 5, "mean"),
            F.scaled_dot_product_attention(image, image, image, mask),
            F.avg_pool2d(image, 2, divisor_override=1),
            torch.atan2(large * 0 + 0.0 * large.abs(), -large.abs()),
            F.logsigmoid(large),
            torch.logaddexp(large, large),
        )

    mask = torch.tensor([[False], [True], [True], [True]]).expand(4, 4).contiguous()
    export(function, torch.randn(4, 4), torch.tensor([0, 0, 1, 1]), mask, torch.tensor([200.0, -200.0]))


def facts_optimizer():
    def function(self, x):
        deep = self.layer(x)  # with its bias, zeros as the input do not make this zero
        unit = deep / (deep.norm(dim=-1, keepdim=True) + 1e-8)
        logarithm = torch.log(x.abs() + 1e-10)
        return unit, logarithm, x * 1.000005 - x

    export(function, torch.randn(3, 4), children={"layer": nn.Linear(4, 4)})


def named_dimensions():
    """The addition is deep in the model, so zeros reach it only if the size that `rows` stands for is known."""

    def function(self, x):
        return torch.log(self.layer(x).abs() + 1e-10)

    export(function, torch.randn(3, 4), children={"layer": nn.Linear(4, 4)}, dynamic_shapes=([{0: "rows"}],))


def gelu():
    """It is one node from opset 20, so it must be checked at the export's own opset."""
    export(lambda _, x: F.gelu(x), torch.randn(3))


def optimized_later():
    export(lambda _, x: torch.log(x + 1e-10), torch.tensor([0.0, 1.0]), optimize=False).optimize()


def rich():
    """Symbolic shapes, several outputs, sequences, subgraphs, complex numbers, ties and ill-conditioned sums."""

    def function(_, x, z, ties):
        rows = x.split(2)  # of a symbolic size: a sequence
        branch = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos() * 2, (x,))
        spectrum = torch.fft.fft(z * z).abs()
        centred = (ties * 1e4 + x.sum()).repeat(500)
        return rows[0], branch, spectrum, x.reshape(x.shape[0] * 2, -1).max(1), (centred - centred.mean()).sum()

    inputs = torch.randn(4, 6), torch.randn(4, dtype=torch.complex64), torch.tensor([1.0, 0.0, 1.0, 1.0, 0.3])
    shapes = [{0: torch.export.Dim.AUTO, 1: torch.export.Dim.DYNAMIC}, None, None]
    table = {torch.sym_sum: lambda terms: functools.reduce(op.Add, terms)}  # torch 2.10 has no translation
    export(function, *inputs, dynamic_shapes=(shapes,), custom_translation_table=table)


def loop():
    def function(_, x):
        return torch.while_loop(lambda x: x.abs().sum() < 100, lambda x: (x * 2,), (x,))[0]

    export(function, torch.randn(4, 6), dynamic_shapes=([{0: torch.export.Dim.AUTO}],))


def sequence():
    def split(x, size, dim=0):
        return op.SplitToSequence(x, size, axis=dim)

    table = {aten.split.Tensor: split}
    export(lambda _, x: x.split(2)[0] * x.split(2)[1], torch.randn(4, 3), custom_translation_table=table)


def wrong_branch():
    def function(_, x):
        return torch.cond(x.sum() > 0, lambda x: x + 1, lambda x: x.sin(), (x,)).exp()

    export(function, torch.rand(3), custom_translation_table={aten.sin.default: lambda self: op.Cos(self)})


def wrong_in_each_way():
    table = {
        aten.sin.default: lambda self: op.Unsqueeze(op.Sin(self), [0]),
        aten.cos.default: lambda self: op.Cast(op.Cos(self), to=11),
        aten.neg.default: lambda self: op.Cast(op.Cast(op.Neg(self), to=11), to=7),
        aten.tan.default: lambda self: op.Gather(self, [99]),
    }
    inputs = torch.randn(3), torch.tensor([2**53 + 1])
    export(lambda _, x, n: (x.sin(), x.cos(), -n, x.tan()), *inputs, custom_translation_table=table, optimize=False)


def halves():
    layers = {
        str(dtype).removeprefix("torch.") + "_layers": nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.LayerNorm(64)).to(
            dtype
        )
        for dtype in (torch.float16, torch.bfloat16)
    }
    table = {aten.sin.default: lambda self: op.Neg(self)}
    export(
        lambda self, x: (self.float16_layers(x.half()).softmax(-1), self.bfloat16_layers(x.bfloat16()).sin()),
        torch.randn(5, 64),
        children=layers,
        custom_translation_table=table,
    )


def random():
    export(lambda _, x: (x + torch.randn_like(x)).relu(), torch.randn(3))


@torch.library.custom_op("exports::unrunnable", mutates_args=())
def unrunnable(x: torch.Tensor) -> torch.Tensor:
    raise NotImplementedError("there is no kernel for the CPU")


unrunnable.register_fake(torch.empty_like)


def fails_in_torch():
    table = {torch.ops.exports.unrunnable.default: lambda x: op.Abs(x)}
    export(lambda _, x: unrunnable(x).relu(), torch.randn(3), custom_translation_table=table)


def fake():
    with FakeTensorMode():
        children = {"words": nn.Embedding(50, 8), "kinds": nn.Embedding(1, 8), "norm": nn.BatchNorm1d(8)}
        ids = torch.zeros(6, dtype=torch.long)
    table = {aten.sin.default: lambda self: op.Cos(self)}
    options = {"children": children, "custom_translation_table": table, "optimize": False}
    export(lambda self, ids: self.norm(self.words(ids) + self.kinds(ids)).sin(), ids, **options)


def older_opset():
    export(lambda _, x: x.mean(1).relu(), torch.randn(3, 4), opset_version=17)


def said_by(*names):
    """Prints, as JSON, what each of the named exports wrote on stderr."""
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    said = {}
    for name in names:
        torch.manual_seed(0)
        with contextlib.redirect_stderr(io.StringIO()) as stderr:
            globals()[name]()
        said[name] = stderr.getvalue()
    print(json.dumps(said))
