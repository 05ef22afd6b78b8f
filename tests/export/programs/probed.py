"""Models that are right for their example. A comment marks the line to which a failure should point."""

import contextlib
import inspect
import io
import json
import logging
import os
import warnings
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import nn

TRACING = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
BATCH, LENGTH, BOTH, IMAGE = {0: "batch"}, {1: "t"}, {0: "batch", 1: "t"}, {2: "h", 3: "w"}


class Model(nn.Module):
    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, x):
        return self.function(self, x)


class Masked(Model):
    def forward(self, x, mask):
        return self.function(self, x, mask)


@dataclass
class Export:
    model: nn.Module
    example: tuple
    axes: object = None  # for every input, or a list with those of each
    options: dict = field(default_factory=dict)
    eval: bool = True


def adaptive_pooling():
    model = Model(lambda self, x: self.pool(x), pool=nn.AdaptiveAvgPool2d(7))  # here
    return Export(model, (torch.randn(1, 2, 7, 7),), IMAGE)


def adaptive_max_pooling():
    return Export(Model(lambda _, x: F.adaptive_max_pool2d(x, 7)), (torch.randn(1, 2, 7, 7),), IMAGE)  # here


def area():
    return Export(Model(lambda _, x: F.interpolate(x, (4, 4), mode="area")), (torch.randn(1, 2, 8, 8),), IMAGE)  # here


def branch():
    def forward(_, x):
        if x.shape[1] <= 8:  # here
            return x * 1
        return -x

    return Export(Model(forward), (torch.ones(2, 4),), LENGTH)


def bounded_branch():
    return Export(branch().model, (torch.ones(2, 4),), {1: torch.export.Dim("t", max=64)})


def far_branch():
    return Export(Model(lambda _, x: x * 1 if x.shape[1] != 1000 else -x), (torch.ones(2, 4),), LENGTH)  # here


def batch_of_one():
    return Export(Model(lambda _, x: x * 1 if x.shape[0] == 1 else -x), (torch.ones(2, 4),), BATCH)  # here


def example_of_one():
    return Export(batch_of_one().model, (torch.ones(1, 4),), {0: torch.export.Dim("batch")})


def padding_to_a_multiple():
    def forward(_, x):
        if x.shape[1] % 8:  # here
            x = F.pad(x, (0, 8 - x.shape[1] % 8))
        return x * 2

    return Export(Model(forward), (torch.ones(2, 16),), LENGTH)


def square_shortcut():
    model = Model(lambda _, x: x * 1 if x.shape[2] == x.shape[3] else -x)  # here
    return Export(model, (torch.ones(1, 1, 4, 4),), IMAGE)


def hidden_from_traces():
    def forward(_, x):
        if not torch.jit.is_tracing() and x.shape[1] % 2 == 0:  # here
            return x * 1
        return -x

    return Export(Model(forward), (torch.ones(2, 4),), LENGTH)


def python_int():
    def forward(_, x):
        height = int(x.shape[2] * 1.5)  # here
        return F.interpolate(x, size=(height, 4))

    return Export(Model(forward), (torch.ones(1, 1, 4, 4),), {2: "h"})


def length():
    return Export(Model(lambda _, x: x.sum(0) / len(x)), (torch.ones(2, 4),), BATCH)  # here


def item():
    return Export(Model(lambda _, x: x / x.max().item()), (torch.ones(2, 4),))  # here


def through_numpy():
    return Export(Model(lambda _, x: x + torch.from_numpy(x.numpy() * 2)), (torch.ones(2, 4),))  # here


def mask_all():
    model = Masked(lambda _, x, mask: x * 1 if mask.all() else x * mask)  # here
    return Export(model, (torch.randn(2, 4), torch.ones(2, 4, dtype=torch.bool)), BATCH)


def loop():
    return Export(Model(lambda _, x: torch.stack([row * 2 for row in x])), (torch.ones(2, 4),), BATCH)  # here


def cached_grid():
    def forward(self, x):
        if self.grid.shape[-1] != x.shape[-1]:  # here
            self.grid = torch.arange(x.shape[-1])
        return x + self.grid

    model = Model(forward, grid=torch.zeros(0))
    model(torch.ones(2, 4))
    return Export(model, (torch.ones(2, 4),), LENGTH)


def divisor_on_zeros():
    def forward(self, x):
        x = self.norm(self.conv(x)).relu() * x
        pooled = F.avg_pool2d(x, 2, divisor_override=1)  # here
        return pooled.tanh()

    return Export(Model(forward, conv=nn.Conv2d(2, 2, 1), norm=nn.BatchNorm2d(2)), (torch.zeros(1, 2, 4, 4),))


def step_as_index():
    model = Masked(lambda self, x, step: x * self.table[int(step)], table=torch.randn(10))  # here
    return Export(model, (torch.ones(2, 4), torch.tensor(0)))


def small_outputs():
    return Export(Model(lambda _, x: x * 1e-6 / len(x)), (torch.randn(2, 4),), BATCH)  # here


def black_image():
    model = Model(lambda _, x: x / max(float(x.max()), 1))  # here
    return Export(model, (torch.zeros(1, 3, 4, 4, dtype=torch.uint8),))


def equal_lengths():
    model = Masked(lambda _, query, key: query * key.sum() if query.shape[1] == key.shape[1] else -query)  # here
    return Export(model, (torch.randn(2, 5), torch.randn(2, 5)), [1])


def one_tensor_twice():
    return Export(Masked(lambda _, first, second: first - second * 2), (torch.randn(2, 4),) * 2)


def embedding_as_name():
    model = Model(lambda self, x: self.words(x).mean(1), words=nn.Embedding(10, 4))
    return Export(model, (torch.ones(2, 3, dtype=torch.long),), BATCH, {"output_names": ["embedding"]})


def weight_as_name():
    return Export(nn.Linear(3, 2), (torch.ones(2, 3),), None, {"input_names": ["weight"], "output_names": ["bias"]})


def batch_norm_in_training():
    return Export(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)), (torch.randn(3, 4),), eval=False)


def dropout_in_training():
    return Export(nn.Sequential(nn.Linear(4, 4), nn.Dropout()), (torch.randn(3, 4),), eval=False)


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False)[0]  # here


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=100, n_embd=32, n_layer=2, n_head=2))
    return Export(Logits(model), (torch.randint(100, (2, 8)), torch.ones(2, 8, dtype=torch.long)), BOTH)


def dynamic_rope():
    """With ids that are all the same, positions would make no difference."""
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    rope = {
        "max_position_embeddings": 300,
        "rope_parameters": {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 1e4},
    }
    model = LlamaForCausalLM(LlamaConfig(vocab_size=100, initializer_range=0.3, **sizes, **rope))
    return Export(Logits(model), (torch.ones(2, 8, dtype=torch.long), torch.ones(2, 8, dtype=torch.long)), BOTH)


# The exports of these are right.


def instance_norm_on_zeros():
    return Export(nn.Sequential(nn.Conv2d(3, 8, 3), nn.InstanceNorm2d(8)), (torch.zeros(1, 3, 16, 16),), IMAGE)


def pooling_past_the_edge():
    """OpenVINO raises an error for an image of one row. That is loud, and of no use to anyone."""
    return Export(nn.AvgPool2d(2, ceil_mode=True, count_include_pad=False), (torch.randn(1, 2, 16, 16),), IMAGE)


def ties():
    def forward(_, x):
        values, indices = x.topk(3)
        return values, indices, torch.arange(x.shape[1]).float()[indices]

    return Export(Model(forward), (torch.zeros(2, 50),), LENGTH)


def long_sum():
    return Export(Model(lambda _, x: x.cumsum(1).sin()), (torch.rand(2, 16000),), BATCH)


def thresholds():
    """Among so many values, some lie within a rounding of a step."""
    model = Model(lambda self, x: (self.layer(x) * 1000).floor(), layer=nn.Linear(64, 512))
    return Export(model, (torch.randn(64, 64),), BATCH)


def in_training_to_no_effect():
    return Export(nn.Linear(4, 2), (torch.ones(2, 4),), BATCH, eval=False)


def python_float():
    return Export(Masked(lambda _, x, temperature: x / temperature), (torch.randn(2, 4), 2.0))


def offsets():
    return Export(nn.EmbeddingBag(20, 4), (torch.randint(20, (8,)), torch.tensor([0, 3, 5])), [0])


def fake_quantised():
    def forward(self, x):
        weight = torch.fake_quantize_per_tensor_affine(self.weight, 0.3 / 127.5, 0, -128, 127)  # 0.3 is a tie
        return torch.fake_quantize_per_tensor_affine(x @ weight, 0.01, 0, -128, 127)

    return Export(Model(forward, weight=nn.Parameter(torch.randn(16, 64).clamp(-0.3, 0.3))), (torch.randn(8, 16),))


def positive_inputs():
    return Export(Model(lambda _, x: (x + 0.01).log()), (torch.zeros(2, 4),), BATCH)


def square_images():
    return Export(Model(lambda _, x: x @ x), (torch.randn(1, 1, 4, 4),), IMAGE)


def encoder_with_padding():
    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1)
    model = Masked(lambda self, x, mask: self.layers(x, src_key_padding_mask=mask), layers=layers)
    return Export(model, (torch.randn(2, 5, 8), torch.zeros(2, 5, dtype=torch.bool)), BATCH)


def own_path_for_exports():
    return Export(
        Model(lambda _, x: x.sigmoid() if torch.onnx.is_in_onnx_export() else x * 2), (torch.ones(2, 4),), BATCH
    )


def cond():
    model = Model(lambda _, x: torch.cond(x.shape[1] <= 8, lambda x: x * 1, lambda x: -x, (x,)))
    return Export(model, (torch.ones(2, 4),), {1: torch.export.Dim("t", max=64)})


def multiples():
    return Export(
        Model(lambda _, x: x.view(2, -1, 4) * 2), (torch.ones(2, 16),), {1: 4 * torch.export.Dim("k", min=2, max=30)}
    )


def huge_bound():
    model = Model(lambda _, x: (x @ x.mT).softmax(-1) @ x)
    return Export(model, (torch.randn(1, 4, 8),), {1: torch.export.Dim("t", max=10**6)})


def fully_masked_rows():
    def forward(_, x, mask):
        seen = (torch.arange(x.shape[1])[:, None] >= torch.arange(x.shape[1])) & mask[:, None, None]
        bias = torch.zeros(seen.shape).masked_fill(~seen, -torch.inf)
        x = x[:, None]
        return F.scaled_dot_product_attention(x, x, x, seen), F.scaled_dot_product_attention(x, x, x, bias)  # here

    return Export(Masked(forward), (torch.randn(2, 5, 8), torch.ones(2, 5, dtype=torch.bool)))


def export(exporter, case, path):
    model = case.model.eval() if case.eval else case.model
    axes = case.axes and [case.axes] * len(case.example)
    names = ["x", "mask"][: len(case.example)]
    if exporter == "openvino":
        import openvino

        openvino.convert_model(model, example_input=case.example)
        open(path, "w").close()
    elif exporter == "dynamo":
        torch.onnx.export(model, case.example, path, dynamic_shapes=axes, dynamo=True, verbose=False, **case.options)
    else:
        axes = axes and dict(zip(names, axes, strict=True))
        torch.onnx.export(model, case.example, path, input_names=names, dynamic_axes=axes, **TRACING, **case.options)


def outcomes(exporter, *names):
    """Prints, as JSON, what was said of each export, and whether it was saved."""
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    found = {}
    for name in names:
        torch.manual_seed(0)
        with contextlib.redirect_stderr(io.StringIO()) as stderr:
            try:
                export(exporter, globals()[name](), f"{name}.onnx")
            except RuntimeError as error:
                stderr.write(str(error))
        found[name] = stderr.getvalue(), os.path.exists(f"{name}.onnx")
    print(json.dumps(found))
