"""flash_attn's attention functions and bert_padding."""

from functools import partial
from itertools import product
from unittest import mock

import flash_attn
import formulas
import pytest
import torch
from flash_attn import bert_padding
from formulas import assert_near, bounds, compare, sample

from autopatch.devices.kernels import attention as kernel

SLOPES = torch.tensor([0.5, 0.25, 0.125, 0.0625])
OPTIONS = [
    {},
    {"causal": True},
    {"causal": True, "window_size": (2, 3), "softmax_scale": 0.7},
    {"window_size": (1, 2)},
    {"window_size": (1, -1)},
    {"window_size": (-1, 1), "deterministic": True},
    {"softcap": 1.5},
    {"alibi_slopes": SLOPES},
    {"causal": True, "window_size": (3, 0), "softcap": 2.0, "alibi_slopes": SLOPES},
]


def exact(options):
    return {name: value for name, value in options.items() if name != "deterministic"}


def qkv(queries, keys, dtype=torch.float64, batch=(2,)):
    return [sample(*batch, *shape, 8, dtype=dtype) for shape in ((queries, 4), (keys, 2), (keys, 2))]


def compare_batched(options, *inputs):
    (out,) = compare(
        partial(flash_attn.flash_attn_func, **options), partial(formulas.attention, **exact(options)), *inputs
    )
    assert out.is_contiguous() and out.dtype == inputs[0].dtype


def check_every_mask_for_every_shape():
    for options, lengths in product(OPTIONS, [(6, 6), (3, 7), (7, 3), (1, 5), (0, 3), (3, 0)]):
        compare_batched(options, *qkv(*lengths))


def check_sequences_longer_than_a_block():
    kernel.BLOCK = 3
    for options, lengths in product(OPTIONS[1:], [(8, 8), (5, 9), (10, 5)]):
        compare_batched(options, *qkv(*lengths))


def check_a_long_sequence_keeps_no_square_for_the_backward_pass():
    kernel.BLOCK, saved = 16, []
    q = sample(1, 128, 1, 2).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x.numel()) or x, lambda x: x):
        flash_attn.flash_attn_func(q, q, q, softcap=5.0, causal=True)
    assert sum(saved) < 128 * 128 / 4


def check_narrow_types_whatever_autocast_says():
    for options, dtype in product(OPTIONS[1::3], (torch.float32, torch.float16, torch.bfloat16)):
        compare_batched(options, *qkv(7, 5, dtype))
        with torch.autocast("cuda", torch.bfloat16):
            out = flash_attn.flash_attn_func(*(inputs := qkv(7, 5, dtype)), **options)
        assert out.dtype == dtype and torch.equal(out, flash_attn.flash_attn_func(*inputs, **options))


def check_inputs_with_any_strides():
    def crosswise(function):
        return lambda *inputs: function(*(each.permute(3, 2, 1, 0) for each in inputs), causal=True)

    inputs = [sample(8, heads, 5, 2, dtype=torch.float32) for heads in (2, 2, 2)]
    compare(crosswise(flash_attn.flash_attn_func), crosswise(formulas.attention), *inputs)


def check_packed_forms():
    options, ends = OPTIONS[-1], bounds([2, 4])
    batched, packed = partial(formulas.attention, **options), partial(formulas.packed_attention, **options)
    for function, formula, shapes in [
        (flash_attn.flash_attn_qkvpacked_func, lambda x: batched(*x.unbind(2)), [(2, 5, 3, 4, 8)]),
        (flash_attn.flash_attn_kvpacked_func, lambda q, x: batched(q, *x.unbind(2)), [(2, 3, 4, 8), (2, 5, 2, 1, 8)]),
        (
            partial(flash_attn.flash_attn_varlen_qkvpacked_func, cu_seqlens=ends, max_seqlen=4),
            lambda x: packed(*x.unbind(1), [2, 4], [2, 4]),
            [(6, 3, 4, 8)],
        ),
        (
            lambda q, x, **options: flash_attn.flash_attn_varlen_kvpacked_func(q, x, ends, ends * 2, 4, 8, **options),
            lambda q, x: packed(q, *x.unbind(1), [2, 4], [4, 8]),
            [(6, 4, 8), (12, 2, 2, 8)],
        ),
    ]:
        compare(partial(function, **options), formula, *(sample(*shape) for shape in shapes))


def varlen(queries, keys, **options):
    sequences = bounds(queries), bounds(keys), max(queries), max(keys)
    return lambda q, k, v: flash_attn.flash_attn_varlen_func(q, k, v, *sequences, **options)


def check_ragged_and_empty_sequences():
    queries, keys = [3, 3, 0, 5, 2, 1], [3, 3, 2, 2, 0, 6]
    for options in [*OPTIONS, {"alibi_slopes": torch.rand(6, 4)}]:
        formula = partial(formulas.packed_attention, queries=queries, keys=keys, **exact(options))
        compare(varlen(queries, keys, **options), formula, *qkv(14, 16, batch=()))
    nothing = flash_attn.flash_attn_varlen_func(*qkv(0, 0, batch=()), bounds([]), bounds([]), 0, 0)
    assert nothing.shape == (0, 4, 8)


def check_tokens_after_the_last_sequence_give_zeros():
    def formula(q, k, v):
        return torch.cat([formulas.packed_attention(q[:5], k[:5], v[:5], [2, 3], [2, 3]), q[5:] * 0])

    compare(varlen([2, 3], [2, 3]), formula, *qkv(8, 7, batch=()))


def check_dropout_where_the_program_allows_only_flash_attention():
    torch.backends.cuda.enable_math_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    for options in OPTIONS:
        compare_batched(options, *qkv(4, 4, torch.float32))
    q, k, v = (sample(2, 8, 2, 8) for _ in range(3))
    for kernel.BLOCK in (512, 3):

        def dropping(q, k, v):
            torch.manual_seed(1)
            return flash_attn.flash_attn_func(q, k, v, 0.25)

        kept = dropping(q, k, torch.eye(8).double()[None, :, None].expand(2, 8, 2, 8)).transpose(1, 2) != 0
        assert 0.65 < kept.double().mean() < 0.85
        compare(dropping, partial(formulas.attention, kept=kept.double() / 0.75), q, k, v)


def check_torchs_kernel_gets_only_what_it_takes_on_a_gpu():
    def given(x):
        """The queries that reach it. A meta tensor goes the way of a CUDA one."""
        with mock.patch.object(torch.nn.functional, "scaled_dot_product_attention", side_effect=lambda q, *_, **__: q):
            flash_attn.flash_attn_func(x, x, x)
            return [call.args[0] for call in torch.nn.functional.scaled_dot_product_attention.call_args_list]

    empty = partial(torch.empty, dtype=torch.bfloat16, device="meta")
    for x, offset in ((empty(2, 3, 4, 9)[..., :8], 0), (empty(2, 3, 4, 16)[..., 1:9], 0), (empty(2, 3, 4, 8)[1:], 96)):
        (q,) = given(x)
        assert (q.storage_offset(), q.stride(1)) == (offset, 8)  # the last is aligned, so it is not copied
    assert not given(empty(65536, 2, 1, 8))
    torch.backends.cuda.enable_math_sdp(False)
    assert not given(empty(2, 3, 4, 8).float())


def log_sum_exp(q, k, **options):
    found = formulas.scores(q, k, **options).exp().sum(-1).log()
    return torch.where(found.isinf(), torch.inf, found)


def check_the_log_sum_exp():
    (q, k, v), options = qkv(6, 4), OPTIONS[-1]
    _, lse, probabilities = flash_attn.flash_attn_func(q.requires_grad_(), k, v, return_attn_probs=True, **options)
    assert_near(lse, log_sum_exp(q, k, **options))
    assert not probabilities.numel() and not lse.requires_grad
    _, packed, _ = varlen([6, 6], [4, 4], return_attn_probs=True, **options)(*(x.flatten(0, 1) for x in (q, k, v)))
    assert_near(packed, torch.cat(list(lse), 1))


def check_the_cache_is_appended_to_in_place():
    ends, rows, pads = torch.tensor([5, 1]).int(), torch.tensor([2, 0]).int(), torch.tensor([2, 0]).int()
    cos, sin = formulas.angles(10, 2)
    for options, interleaved in product(OPTIONS[:4] + OPTIONS[-1:], (True, False)):
        (q, k, v), caches = qkv(3, 3), [sample(3, 10, 2, 8), sample(3, 10, 2, 8)]
        k_all, v_all = (each.clone() for each in caches)
        out, lse = flash_attn.flash_attn_with_kvcache(
            q,
            *caches,
            k,
            v,
            cos,
            sin,
            ends,
            rows,
            pads,
            rotary_interleaved=interleaved,
            return_softmax_lse=True,
            **options,
        )
        for each, (end, row, pad) in enumerate(zip(ends, rows, pads, strict=True)):
            new = torch.arange(end, end + 3)
            k_all[row, new], v_all[row, new] = formulas.rotary(k[each], cos[new], sin[new], interleaved), v[each]
            at = new if options else new[:1]
            query = formulas.rotary(q[each], cos[at], sin[at], interleaved)[None]
            keys, values = k_all[None, row, pad : end + 3], v_all[None, row, pad : end + 3]
            assert_near(out[each], formulas.attention(query, keys, values, **options)[0])
            assert_near(lse[each], log_sum_exp(query, keys, **options)[0])
        assert_near(caches[0], k_all)
        assert_near(caches[1], v_all)


def check_a_cache_that_is_only_read():
    q, k, v = qkv(1, 6, torch.bfloat16)
    for length in (None, 4, 0):
        expected = formulas.attention(q.double(), k[:, :length].double(), v[:, :length].double())
        assert_near(flash_attn.flash_attn_with_kvcache(q, k, v, cache_seqlens=length), expected)


def check_a_paged_cache():
    (q, k, v), table, pages = qkv(2, 2), torch.tensor([[3, 0], [1, 4]]).int(), [sample(5, 4, 2, 8), sample(5, 4, 2, 8)]
    out = flash_attn.flash_attn_with_kvcache(q, *pages, k, v, cache_seqlens=3, block_table=table, causal=True)
    keys, values = (each[table.long()].flatten(1, 2)[:, :5] for each in pages)
    assert torch.equal(keys[:, 3:], k) and torch.equal(values[:, 3:], v)
    assert_near(out, formulas.attention(q, keys, values, causal=True))
    assert_near(varlen([2, 2], [5, 5], causal=True, block_table=table)(q.flatten(0, 1), *pages), out.flatten(0, 1))


def check_unpadding_and_padding():
    mask, x = torch.tensor([[1, 1, 0], [0, 0, 0], [0, 1, 1]]), sample(3, 3, 2)
    _, indices, ends, longest, used = bert_padding.unpad_input(x, mask)
    assert (indices.tolist(), ends.tolist(), longest, used.tolist()) == ([0, 1, 7, 8], [0, 2, 2, 4], 2, [2, 0, 2])
    assert ends.dtype == used.dtype == torch.int32
    compare(lambda x: bert_padding.unpad_input(x, mask)[0], lambda x: x[mask.bool()], x)
    compare(
        lambda x: bert_padding.pad_input(bert_padding.unpad_input(x, mask)[0], indices, 3, 3),
        lambda x: x * mask[..., None],
        x,
    )
    compare(lambda x: bert_padding.index_first_axis_residual(x, indices[:2]), lambda x: (x[:2], x), x)
    _, _, ends, _, used = bert_padding.unpad_input(x, mask, 1 - mask)
    assert (ends.tolist(), used.tolist()) == ([0, 3, 6, 9], [2, 0, 2])
    lengths = torch.tensor([[1, 1, 0], [3, 0, 0], [1, 0, 0]])
    _, indices, ends, longest = bert_padding.unpad_input_for_concatenated_sequences(x, lengths)
    assert (indices.tolist(), ends.tolist(), longest) == ([0, 1, 3, 4, 5, 6], [0, 1, 2, 5, 6], 3)


def check_bad_arguments_are_named():
    (q, k, v), packed, ends = qkv(4, 4), qkv(4, 4, batch=()), bounds([1, 3])
    batched, ragged = flash_attn.flash_attn_func, flash_attn.flash_attn_varlen_func
    cached, before = partial(flash_attn.flash_attn_with_kvcache, q, k, v), k.clone()
    for message, call in {
        r"must be \(batch, length": lambda: batched(*packed),
        "one batch size": lambda: batched(q, k[:1], v[:1]),
        "must divide": lambda: batched(q[:, :, :3], k, v),
        "one floating-point type": lambda: batched(q, k, v.float()),
        "dropout_p must be": lambda: batched(q, k, v, 1.0),
        "alibi_slopes must be": lambda: batched(q, k, v, alibi_slopes=SLOPES[:1]),
        "does not implement return_attn_probs": lambda: batched(q, k, v, 0.1, return_attn_probs=True),
        "unexpected keyword": lambda: batched(q, k, v, sink=1),
        "qkv must end in": lambda: flash_attn.flash_attn_qkvpacked_func(q),
        "must both be": lambda: ragged(*packed, ends, ends[:2], 3, 3),
        "running totals": lambda: ragged(*packed, ends.flip(0), ends, 3, 3),
        "max_seqlen_k is 2": lambda: ragged(*packed, ends, ends, 3, 2),
        "cu_seqlens_q ends at 8": lambda: ragged(*packed, ends * 2, ends, 6, 3),
        "do not lie in a cache of 4": lambda: cached(k + 1, v, cache_seqlens=torch.tensor([0, 1])),
        "k, v and cache_seqlens": lambda: cached(k, v),
        "rotary_cos, rotary_sin, k and v": lambda: cached(rotary_cos=k, rotary_sin=k),
        r"cache_seqlens must be \(2,\)": lambda: cached(cache_seqlens=ends),
    }.items():
        with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
            call()
    assert torch.equal(k, before)
