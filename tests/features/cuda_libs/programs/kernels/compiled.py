"""Models that call the stand-ins, under torch.compile."""

import flash_attn
import formulas
import torch
from flash_attn.layers.rotary import apply_rotary_emb
from flash_attn.losses.cross_entropy import CrossEntropyLoss
from flash_attn.ops.rms_norm import rms_norm
from formulas import compare, sample
from xformers import ops

COS, SIN = formulas.angles(6, 2)


def check_one_graph():
    labels, loss = torch.arange(12) % 4, CrossEntropyLoss(reduction="none")

    def model(x, weight):
        x = apply_rotary_emb(rms_norm(x, weight, 1e-5), COS, SIN)
        x = flash_attn.flash_attn_func(x, x[:, :, :1], x[:, :, 1:], causal=True, softcap=3.0)
        return loss(ops.memory_efficient_attention(x, x, x, ops.LowerTriangularMask()).view(12, 4), labels)

    def formula(x, weight):
        x = formulas.rotary(formulas.norm(x, weight), COS, SIN)
        x = formulas.attention(x, x[:, :, :1], x[:, :, 1:], causal=True, softcap=3.0)
        return formulas.cross_entropy(formulas.attention(x, x, x, causal=True).reshape(12, 4), labels)

    compare(torch.compile(model, backend="eager", fullgraph=True), formula, sample(1, 6, 2, 4), sample(4))


def check_new_lengths_compile_nothing():
    def model(x, ends):
        x = apply_rotary_emb(x[None] * 2, COS, SIN, inplace=True)[0]
        return flash_attn.flash_attn_varlen_func(x, x, x, ends, ends, 6, 6, causal=True) + 1

    def formula(x):
        x = formulas.rotary(x * 2, COS, SIN)
        return formulas.packed_attention(x, x, x, lengths, lengths, causal=True) + 1

    graphs, counts = [], []
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    for lengths in ([2, 4], [5, 1], [3, 3]):
        compare(lambda x, lengths=lengths: compiled(x, formulas.bounds(lengths)), formula, sample(6, 2, 4))
        counts.append(len(graphs))
    assert counts[0] == counts[-1] > 0
