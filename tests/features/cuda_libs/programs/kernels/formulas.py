"""What the stand-ins must compute, in float64 and as plainly as it can be written."""

import math

import torch

TOLERANCES = {torch.float64: 1e-10, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def sample(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=torch.float64).to(dtype)


def assert_near(found, expected, dtype=None):
    assert found.shape == expected.shape, (found.shape, expected.shape)
    tolerance = TOLERANCES[dtype or found.dtype]
    largest = max([1, *expected.detach().nan_to_num(0, 0, 0).abs().flatten().tolist()])
    torch.testing.assert_close(found.cpu().double(), expected.cpu().double(), rtol=0, atol=tolerance * largest)


def _flat(results):
    return list(results) if isinstance(results, (tuple, list)) else [results]


def compare(function, formula, *inputs):
    """Every result and every input's gradient, at the precision of the first input. Returns the results."""
    ours = [each.detach().clone().requires_grad_() for each in inputs]
    exact = [each.detach().double().clone().requires_grad_() for each in inputs]
    found, expected = _flat(function(*ours)), _flat(formula(*exact))
    weights = [sample(*each.shape, dtype=each.dtype) for each in found]
    for one, other in zip(found, expected, strict=True):
        assert_near(one, other, inputs[0].dtype)
    torch.autograd.backward(found, [each.clone() for each in weights])
    torch.autograd.backward(expected, [each.double() for each in weights])
    for one, other in zip(ours, exact, strict=True):
        assert_near(one.grad, other.grad, inputs[0].dtype)
    return found


def scores(q, k, softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0, alibi_slopes=None, top_left=False):
    """As (batch, heads, queries, keys), from (batch, length, heads, size)."""
    k = k.repeat_interleave(q.shape[2] // k.shape[2], 2)
    found = torch.einsum("bqhd,bkhd->bhqk", q, k) * (softmax_scale or 1 / math.sqrt(q.shape[3]))
    if softcap:
        found = softcap * torch.tanh(found / softcap)
    i = torch.arange(q.shape[1])[:, None] + (0 if top_left else k.shape[1] - q.shape[1])
    j = torch.arange(k.shape[1])
    if alibi_slopes is not None:
        found = found - alibi_slopes.double()[..., None, None] * (i - j).abs()
    left, right = window_size
    is_hidden = (causal & (j > i)) | ((left >= 0) & (j < i - left)) | ((right >= 0) & (j > i + right))
    return found.masked_fill(is_hidden, -math.inf)


def attention(q, k, v, bias=0, kept=1, **options):
    weights = (scores(q, k, **options) + bias).exp()
    totals = weights.sum(-1, keepdim=True)
    weights = kept * weights / torch.where(totals > 0, totals, 1)
    return torch.einsum("bhqk,bkhd->bqhd", weights, v.repeat_interleave(q.shape[2] // v.shape[2], 2))


def packed_attention(q, k, v, queries, keys, alibi_slopes=None, **options):
    slopes = [None] * len(queries) if alibi_slopes is None else alibi_slopes.expand(len(queries), -1)
    sequences = zip(q.split(queries), k.split(keys), v.split(keys), slopes, strict=True)
    return torch.cat([attention(q[None], k[None], v[None], alibi_slopes=s, **options)[0] for q, k, v, s in sequences])


def bounds(lengths):
    return torch.tensor([0, *lengths]).cumsum(0).int()


def rotary(x, cos, sin, interleaved=False):
    """Each pair is a complex number, and so is each angle. The tables have a row for each token."""
    half = cos.shape[-1]
    first = torch.arange(half) * (2 if interleaved else 1)
    second = first + (1 if interleaved else half)
    turned = torch.complex(x[..., first], x[..., second]) * torch.complex(cos.double(), sin.double()).unsqueeze(-2)
    out = x.clone()
    out[..., first], out[..., second] = turned.real, turned.imag
    return out


def angles(positions, half, dtype=torch.float64):
    theta = sample(positions, half)
    return theta.cos().to(dtype), theta.sin().to(dtype)


def norm(x, weight, bias=0, eps=1e-5, is_rms=True):
    x = x if is_rms else x - x.mean(-1, keepdim=True)
    return x / (x.pow(2).mean(-1, keepdim=True) + eps).sqrt() * weight + bias


def cross_entropy(logits, labels, smoothing=0.0, z_scale=0.0, ignore_index=-100):
    totals = logits.exp().sum(1).log()
    targets = (labels[:, None] == torch.arange(logits.shape[1])).double() * (1 - smoothing) + smoothing / logits.shape[
        1
    ]
    return (totals - (targets * logits).sum(1) + z_scale * totals**2) * (labels != ignore_index)


def swiglu(gate, value):
    return gate / (1 + (-gate).exp()) * value
