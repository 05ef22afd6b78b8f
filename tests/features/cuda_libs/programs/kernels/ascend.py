"""What Ascend asks of the real torch_npu. No fused kernel can run here.

Each call goes to the wheel's meta kernel, forward and backward, which checks the arguments and gives the shape. The
numbers then come from the formula that torch_npu documents, so that a wrong mode or mask gives a wrong result.
"""

from functools import partial
from itertools import product

import formulas
import torch
import torch_npu
from formulas import compare, sample
from torch._subclasses import FakeTensorMode

from autopatch.devices import ASCEND
from autopatch.devices.kernels.scoring import Scoring

calls = []


def documented(formula):
    real = getattr(torch_npu, formula.__name__)

    def faked(value):
        if not isinstance(value, torch.Tensor):
            return value
        return torch.empty(value.shape, dtype=value.dtype, device="npu", requires_grad=value.requires_grad)

    def kernel(*args, **kwargs):
        calls.append(formula.__name__)
        with FakeTensorMode():  # on the device "meta" itself, torch_npu has no derivatives
            first, *others = map(faked, args)
            result = real(first, *others, **{name: faked(value) for name, value in kwargs.items()})
            shaped = result[0] if isinstance(result, tuple) else result
            assert torch.autograd.grad(shaped, first, shaped)[0].shape == first.shape
        out = formula(*(each.double() if torch.is_tensor(each) else each for each in args), **kwargs).to(shaped.dtype)
        assert out.shape == shaped.shape
        return (out, *result[1:]) if isinstance(result, tuple) else out

    setattr(torch_npu, formula.__name__, kernel)


@documented
def npu_fusion_attention(q, k, v, head_num, input_layout, scale, keep_prob, atten_mask, sparse_mode=0, **more):
    assert head_num == q.shape[-2] and 0 < keep_prob <= 1
    options = {"softmax_scale": scale}
    if atten_mask is not None:
        assert atten_mask.shape == (2048, 2048) and atten_mask[:2, :2].tolist() == [[False, True], [False, False]]
        band = more.get("pre_tockens"), more.get("next_tockens")
        options |= {2: {"causal": True, "top_left": True}, 3: {"causal": True}, 4: {"window_size": band}}[sparse_mode]
    if input_layout == "BSND":
        return formulas.attention(q, k, v, kept=keep_prob, **options)  # a factor that shows what it was given
    assert input_layout == "TND"
    lengths = (torch.tensor([0, *more[name]]).diff().tolist() for name in ("actual_seq_qlen", "actual_seq_kvlen"))
    return formulas.packed_attention(q, k, v, *lengths, **options)


@documented
def npu_rms_norm(x, gamma, epsilon):
    return formulas.norm(x, gamma, eps=epsilon)


@documented
def npu_rotary_mul(x, r1, r2):
    assert x.dim() == r1.dim() == r2.dim() == 4
    first, second = x.chunk(2, -1)
    return r1 * x + r2 * torch.cat((-second, first), -1)


@documented
def npu_swiglu(x, dim):
    return formulas.swiglu(*x.chunk(2, dim))


def count_calls(function, formula, *shapes, dtype=torch.bfloat16):
    calls.clear()
    compare(function, formula, *(sample(*shape, dtype=dtype) for shape in shapes))
    return len(calls)


FUSED = [
    ({}, {}),
    ({"right": 0}, {"causal": True}),
    ({"right": 0, "top_left": True}, {"causal": True, "top_left": True}),
    ({"left": 2, "right": 0}, {"window_size": (2, 0)}),
    ({"left": 1}, {"window_size": (1, -1)}),
    ({"right": 1}, {"window_size": (-1, 1)}),
]


def attend(asked, meant, queries=4, keys=6, **options):
    function = partial(ASCEND.attention, scoring=Scoring(0.3, **asked))
    formula = partial(formulas.attention, softmax_scale=0.3, **meant)
    return count_calls(function, formula, (2, queries, 4, 8), (2, keys, 2, 8), (2, keys, 2, 8), **options)


def attend_packed(asked, meant, queries, keys):
    lengths = list(zip(queries, keys, strict=True))
    function = partial(ASCEND.packed_attention, lengths=lengths, scoring=Scoring(0.3, **asked))
    formula = partial(formulas.packed_attention, queries=queries, keys=keys, softmax_scale=0.3, **meant)
    return count_calls(function, formula, (sum(queries), 4, 8), (sum(keys), 2, 8), (sum(keys), 2, 8))


def check_masks_and_dropout_are_fused():
    for asked, meant in FUSED:
        assert attend(asked, meant) == attend_packed(asked, meant, [4, 1, 3], [6, 2, 3]) == 1, asked
    assert attend({"dropout": 0.25}, {"kept": 0.75}) == 1


def check_what_the_attention_kernel_cannot_do_is_done_without_it():
    slopes = torch.rand(2, 4)
    assert not attend({"softcap": 2.0}, {"softcap": 2.0})
    assert not attend({"alibi_slopes": slopes}, {"alibi_slopes": slopes})
    assert not attend({"deterministic": True}, {})
    assert not attend({"left": 1, "right": 0, "top_left": True}, {"window_size": (1, 0), "top_left": True})
    assert not attend(*FUSED[1], queries=6, keys=4)
    assert not attend({}, {}, dtype=torch.float64)
    assert attend_packed(*FUSED[1], [4, 0, 2, 3], [4, 2, 0, 3]) == 2  # one call for each sequence that has both


def check_the_other_kernels():
    assert count_calls(ASCEND.swiglu, lambda x: formulas.swiglu(*x.chunk(2, -1)), (3, 8)) == 1
    norm = partial(ASCEND.rms_norm, eps=0.1)
    assert count_calls(norm, partial(formulas.norm, eps=0.1), (3, 8), (8,)) == 1
    assert not count_calls(lambda x, weight: norm(x, weight.float()), partial(formulas.norm, eps=0.1), (3, 8), (8,))
    for interleaved, rows in product((False, True), (torch.arange(3), torch.tensor([[0, 1, 2], [2, 3, 4]]))):
        cos, sin = (each[rows] for each in formulas.angles(5, 4, torch.bfloat16))
        options = {"cos": cos, "sin": sin, "interleaved": interleaved}
        found = count_calls(partial(ASCEND.rotary, **options), partial(formulas.rotary, **options), (2, 3, 2, 8))
        assert found == (not interleaved)


def check_an_older_npu_gets_no_fused_kernel():
    torch.npu.is_bf16_supported = lambda: False
    assert not attend({}, {}, dtype=torch.float16)
