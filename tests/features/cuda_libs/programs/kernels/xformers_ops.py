"""xformers.ops."""

from functools import partial
from itertools import product

import formulas
import pytest
import torch
from formulas import assert_near, compare, sample
from xformers import ops
from xformers.ops.fmha import attn_bias as masks

attend = ops.memory_efficient_attention
CAUSAL, TOP_LEFT, LAST_TWO = {"causal": True}, {"causal": True, "top_left": True}, {"window_size": (1, 0)}


def check_masks():
    for (bias, options), (queries, keys) in product(
        [
            (None, {}),
            (ops.LowerTriangularMask(), TOP_LEFT),
            (masks.LowerTriangularFromBottomRightMask(), CAUSAL),
            (masks.LowerTriangularFromBottomRightMask().make_local_attention(2), LAST_TWO),
            (masks.LocalAttentionFromBottomRightMask(1, 2), {"window_size": (1, 2)}),
        ],
        [(5, 5), (3, 6), (6, 3)],
    ):
        inputs = sample(2, queries, 3, 8), sample(2, keys, 3, 8), sample(2, keys, 3, 4)
        formula = partial(formulas.attention, softmax_scale=0.3, **options)
        compare(partial(attend, attn_bias=bias, scale=0.3), formula, *inputs)
        if bias:
            tensor = bias.materialize((2, 3, queries, keys), device=inputs[0].device)
            compare(partial(attend, attn_bias=tensor, scale=0.3), formula, *inputs)


def check_block_diagonal_masks():
    queries, keys = [2, 2, 0, 6, 3], [2, 2, 1, 2, 5]
    blocks, inputs = ops.fmha.BlockDiagonalMask.from_seqlens(queries, keys), [sample(1, n, 2, 8) for n in (13, 12, 12)]
    for bias, options in [
        (blocks, {}),
        (blocks.make_causal(), TOP_LEFT),
        (masks.BlockDiagonalCausalMask.from_seqlens(queries, keys).to("cuda"), TOP_LEFT),
        (blocks.make_causal_from_bottomright(), CAUSAL),
        (blocks.make_local_attention(2), TOP_LEFT | LAST_TWO),
        (blocks.make_local_attention_from_bottomright(2), LAST_TWO),
    ]:

        def formula(q, k, v, options=options):
            return formulas.packed_attention(q[0], k[0], v[0], queries, keys, **options)[None]

        compare(partial(attend, attn_bias=bias), formula, *inputs)
        compare(partial(attend, attn_bias=bias.materialize((1, 2, 13, 12), device=inputs[0].device)), formula, *inputs)


def check_joining_and_splitting_batches():
    def together(*batches):
        bias, x = ops.fmha.BlockDiagonalMask.from_tensor_list(batches)
        return bias.split(attend(x, x, x, bias))

    short, long = sample(2, 3, 2, 4), sample(1, 5, 2, 4)
    compare(together, lambda *batches: [formulas.attention(x, x, x) for x in batches], short, long)
    bias, q, k, v = ops.fmha.BlockDiagonalMask.from_tensor_lists_qkv([short[:1], long], [long, short[:1]])
    assert torch.equal(bias.split_queries(q)[1], long) and torch.equal(bias.split_kv(k)[0], long) and v is None


def check_a_tensor_bias_gets_a_gradient():
    for dtype in formulas.TOLERANCES:
        inputs = *sample(3, 2, 4, 3, 8, dtype=dtype), sample(2, 3, 4, 4, dtype=dtype)
        assert compare(attend, formulas.attention, *inputs)[0].dtype == dtype
        compare(
            lambda q, k, v, bias: attend(q, k, v, ops.LowerTriangularMask().add_bias(bias)),
            partial(formulas.attention, **TOP_LEFT),
            *inputs,
        )


def check_three_and_five_dimensions():
    compare(
        attend,
        lambda q, k, v, bias: formulas.attention(q[:, :, None], k[:, :, None], v[:, :, None], bias[:, None])[:, :, 0],
        *sample(3, 2, 4, 8),
        sample(2, 4, 4),
    )
    compare(
        lambda q, k, v: attend(q, k[:, :, :, None].expand_as(q), v[:, :, :, None].expand_as(q)),
        lambda q, k, v: formulas.attention(q.flatten(2, 3), k, v).view_as(q),
        sample(2, 4, 2, 3, 8),
        *sample(2, 2, 4, 2, 8),
    )


def check_the_other_arguments():
    q = sample(1, 4, 2, 8).requires_grad_()
    out = ops.memory_efficient_attention_forward(q, q, q, output_dtype=torch.float32)
    assert out.dtype == torch.float32 and not out.requires_grad
    assert_near(out, formulas.attention(q, q, q))
    assert not torch.equal(attend(q, q, q, p=0.5), attend(q, q, q))
    blocks = ops.fmha.BlockDiagonalMask.from_seqlens
    for message, call in {
        "choice of op": lambda: attend(q, q, q, op=(None, None)),
        "does not implement the bias AttentionBias": lambda: attend(q, q, q, ops.AttentionBias()),
        r"floats of shape \(1, 2, 4, 4\)": lambda: attend(q, q, q, sample(4, 4)),
        "must be floats": lambda: attend(q, q, q, sample(1, 2, 4, 4) > 0),
        "is for 3 queries": lambda: attend(q, q, q, blocks([1, 2])),
        "batch size of 1": lambda: attend(*sample(3, 2, 4, 2, 8), blocks([4])),
        "window_size must be": lambda: attend(q, q, q, blocks([4]).make_local_attention(0)),
    }.items():
        with pytest.raises((ValueError, NotImplementedError), match=message):
            call()


def check_swiglu():
    def formula(x, w1, b1, w2, b2, w3, b3):
        return formulas.swiglu(x @ w1.T + b1, x @ w2.T + b2) @ w3.T + b3

    def from_packed(x, w12, b12, w3, b3):
        return formula(x, w12[:6], b12[:6], w12[6:], b12[6:], w3, b3)

    for is_packed, layers, expected in ((True, ["w12", "w3"], from_packed), (False, ["w1", "w2", "w3"], formula)):
        module = ops.SwiGLU(4, 6, 5, _pack_weights=is_packed).double()
        state = module.state_dict()
        assert list(state) == [f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")]

        def with_weights(x, *weights, module=module, state=state):
            return torch.func.functional_call(module, dict(zip(state, weights, strict=True)), x)

        compare(with_weights, expected, sample(2, 3, 4), *state.values())
    compare(ops.swiglu, formula, sample(2, 3, 4), *state.values())


def check_indexing():
    rows = torch.tensor([2, 0])
    compare(
        lambda x, source, scaling: ops.scaled_index_add(x * 1, rows, source, scaling, alpha=0.5),
        lambda x, source, scaling: x + 0.5 * scaling * torch.stack([source[1], source[0] * 0, source[0]]),
        *(sample(3, 2, 4), sample(2, 2, 4), sample(4)),
    )
    compare(
        lambda x, y: ops.index_select_cat([x, y], [rows, rows[1:]]),
        lambda x, y: torch.cat([x[2], x[0], y[0]]),
        *(sample(3, 4), sample(2, 5)),
    )
