"""flash_attn's rotary embeddings, norms and cross-entropy."""

import os
from functools import partial
from itertools import product

import formulas
import pytest
import torch
from flash_attn.layers import rotary
from flash_attn.losses.cross_entropy import CrossEntropyLoss
from flash_attn.ops import layer_norm, rms_norm
from flash_attn.ops.triton import layer_norm as triton_norm
from formulas import assert_near, compare, sample

LABELS = torch.tensor([0, 5, -100, 2])


def check_rotary():
    offsets = torch.tensor([3, 0])
    for interleaved, inplace, half, dtype in product((False, True), (False, True), (2, 4), formulas.TOLERANCES):
        cos, sin = formulas.angles(8, half, dtype)
        for given, rows in ((2, torch.arange(2, 7)), (offsets, offsets[:, None] + torch.arange(5))):
            function = partial(rotary.apply_rotary_emb, interleaved=interleaved, inplace=inplace, seqlen_offsets=given)
            formula = partial(formulas.rotary, cos=cos[rows], sin=sin[rows], interleaved=interleaved)
            (out,) = compare(partial(function, cos=cos, sin=sin), formula, x := sample(2, 5, 3, 8, dtype=dtype))
            assert out.dtype == dtype and (function(x, cos, sin) is x) == inplace == torch.equal(x, out)
        plain = partial(rotary.apply_rotary_emb_torch, cos=cos[rows], sin=sin[rows], interleaved=interleaved)
        compare(plain, formula, x)


def check_rotary_of_packed_sequences():
    (cos, sin), ends = formulas.angles(8, 2), formulas.bounds([2, 0, 3])
    for offsets, rows in ((1, [1, 2, 1, 2, 3]), (torch.tensor([4, 0, 2]), [4, 5, 2, 3, 4])):
        function = partial(rotary.apply_rotary_emb, cos=cos, sin=sin, seqlen_offsets=offsets, cu_seqlens=ends)
        compare(function, partial(formulas.rotary, cos=cos[rows], sin=sin[rows]), sample(5, 2, 6))
    with pytest.raises(ValueError, match="8 positions, too few for 5 tokens from 4 on"):
        rotary.apply_rotary_emb(sample(1, 5, 2, 4), cos, sin, seqlen_offsets=4)


def check_the_rotary_module():
    positions, fractions = torch.arange(2.0, 6).double()[:, None], torch.tensor([0, 0.5]).double()
    theta = positions / 100**fractions
    for scale_base in (None, 8):
        module = rotary.RotaryEmbedding(4, base=100, scale_base=scale_base).bfloat16()
        scale = ((fractions + 0.4) / 1.4) ** ((positions - 3) / scale_base) if scale_base else 1
        turn_q = partial(formulas.rotary, cos=theta.cos() * scale, sin=theta.sin() * scale)
        turn_k = partial(formulas.rotary, cos=theta.cos() / scale, sin=theta.sin() / scale)
        with torch.inference_mode():  # the tables that this makes must serve for training
            module(sample(2, 6, 3, 2, 6, dtype=torch.float32))
        for options, shapes, formula in [
            ({}, [(3, 2)], lambda x, q=turn_q, k=turn_k: torch.stack([q(x[:, :, 0]), k(x[:, :, 1]), x[:, :, 2]], 2)),
            (
                {"num_heads_q": 2},
                [(4,)],
                lambda x, q=turn_q, k=turn_k: torch.cat([q(x[:, :, :2]), k(x[:, :, 2:3]), x[:, :, 3:]], 2),
            ),
            ({}, [(2,), (2, 1)], lambda x, y, q=turn_q, k=turn_k: (q(x), torch.stack([k(y[:, :, 0]), y[:, :, 1]], 2))),
        ]:
            inputs = [sample(2, 4, *shape, 6, dtype=torch.float32) for shape in shapes]
            found = compare(partial(module, seqlen_offset=2, **options), formula, *inputs)
            module(*inputs, seqlen_offset=torch.tensor([2, 2]), **options)
            assert all(map(torch.equal, inputs, found))
        assert not module.state_dict()


def seeded(function, *args, **kwargs):
    torch.manual_seed(1)
    return function(*args, **kwargs)


def check_the_triton_norms_with_every_argument():
    for is_rms, dtype in product((False, True), formulas.TOLERANCES):
        inputs = [sample(*shape, dtype=dtype) for shape in ((2, 9, 8), (8,), (8,), (2, 9, 8), (2, 9, 8), (8,), (8,))]
        function = triton_norm.rms_norm_fn if is_rms else triton_norm.layer_norm_fn
        function = partial(seeded, function, eps=0.1, dropout_p=0.25, prenorm=True, zero_centered_weight=True)
        *_, kept, kept1 = function(*inputs, return_dropout_mask=True)
        assert 0.6 < kept.float().mean() < 0.9 and not torch.equal(kept, kept1)

        def formula(x, weight, bias, residual, x1, weight1, bias1, kept=kept, kept1=kept1, is_rms=is_rms):
            total = (x * kept + x1 * kept1) / 0.75 + residual
            return *(formulas.norm(total, w + 1, b, 0.1, is_rms) for w, b in ((weight, bias), (weight1, bias1))), total

        assert {each.dtype for each in compare(function, formula, *inputs)} == {dtype}


def check_where_the_triton_norms_put_their_results():
    x, weight = sample(3, 8, dtype=torch.bfloat16), sample(8, dtype=torch.float32)
    out, total = triton_norm.rms_norm_fn(x, weight, None, prenorm=True, residual_in_fp32=True)
    assert (out.dtype, total.dtype) == (torch.bfloat16, torch.float32)
    out, total = torch.empty(3, 8), torch.empty(3, 8)
    assert triton_norm.rms_norm_fn(x, weight, None, x, out_dtype=torch.float32, out=out, residual_out=total) is out
    assert_near(total, 2 * x.double())
    assert_near(out, formulas.norm(2 * x.double(), weight, eps=1e-6))
    with pytest.raises(ValueError, match="residual and x1 must be too"):
        triton_norm.rms_norm_fn(x, weight, None, x[:1])


def check_the_older_norms():
    rows = torch.rand(2, 9).double()
    for is_rms, dtype in product((False, True), (torch.float64, torch.bfloat16)):
        fused = partial(seeded, rms_norm.dropout_add_rms_norm if is_rms else layer_norm.dropout_add_layer_norm)
        inputs = [sample(*shape, dtype=dtype) for shape in ((2, 9, 8), (2, 9, 8), (8,), (8,), (8,))]
        _, kept = fused(*inputs[:4], 0.5, 0.1, rows, inputs[4], return_dropout_mask=True)

        def formula(x, residual, weight, bias, columns, kept=kept, is_rms=is_rms):
            total = x * rows[..., None] * kept * 2 * columns + residual
            return formulas.norm(total, weight, bias, 0.1, is_rms), total

        found = compare(lambda *x, fused=fused: fused(*x[:4], 0.5, 0.1, rows, x[4], prenorm=True), formula, *inputs)
        assert [each.dtype for each in (*found, kept)] == [dtype, dtype, torch.uint8]
    compare(partial(layer_norm.layer_norm, epsilon=1e-5), partial(formulas.norm, is_rms=False), inputs[0], *inputs[2:4])


def check_the_norm_modules():
    for module, keys in [
        (rms_norm.RMSNorm(8), ["weight"]),
        (rms_norm.DropoutAddRMSNorm(8, p=0.5), ["weight"]),
        (triton_norm.RMSNorm(8, dropout_p=0.5, zero_centered_weight=True), ["weight"]),
        (layer_norm.DropoutAddLayerNorm(8, p=0.5), ["weight", "bias"]),
    ]:
        assert list(module.state_dict()) == keys
        x = sample(3, 8, dtype=torch.float16) * 300  # its squares overflow
        (out,) = compare(module.eval(), partial(formulas.norm, weight=1, is_rms=len(keys) == 1), x)
        assert out.dtype == x.dtype and torch.equal(module.train()(x), out) == isinstance(module, rms_norm.RMSNorm)


def check_cross_entropy():
    for smoothing, reduction, inplace, dtype in product(
        (0, 0.2), ("none", "mean", "sum"), (False, True), (torch.float64, torch.bfloat16)
    ):
        module = CrossEntropyLoss(-100, reduction, smoothing, 0.7, 0.01, inplace)
        reduce = {"none": lambda x: x, "mean": lambda x: x.sum() / 3, "sum": torch.sum}[reduction]
        formula = partial(formulas.cross_entropy, labels=LABELS, smoothing=smoothing, z_scale=0.01)
        logits = sample(4, 6, dtype=dtype)
        (loss,) = compare(partial(module, target=LABELS), lambda x, f=formula, r=reduce: r(f(x * 0.7)), logits)
        assert loss.dtype == torch.promote_types(dtype, torch.float32)
        module(logits.requires_grad_(), LABELS).sum().backward()
        assert torch.equal(logits, logits.grad) == inplace


def check_the_z_loss_and_a_known_log_sum_exp():
    logits = sample(4, 6).index_fill(1, torch.tensor([1]), -torch.inf).requires_grad_()
    module, lse = CrossEntropyLoss(reduction="none", lse_square_scale=0.5, return_z_loss=True), logits.logsumexp(1) + 1
    loss, z_loss = module(logits, LABELS, precomputed_lse=lse.detach())
    assert_near(z_loss, 0.5 * lse**2 * (LABELS >= 0))
    assert_near(loss, (lse - logits[range(4), LABELS.clamp(0)]) * (LABELS >= 0) + z_loss)
    assert not z_loss.requires_grad


def check_cross_entropy_with_the_classes_split_between_two_ranks():
    logits, child = sample(4, 6).requires_grad_(), os.fork()
    rank, distributed = int(not child), torch.distributed
    distributed.init_process_group("gloo", "file://" + os.path.abspath("store"), rank=rank, world_size=2)
    share = logits.detach().chunk(2, 1)[rank].requires_grad_()
    found = CrossEntropyLoss(-100, "none", 0.2, 1.0, 0.01, process_group=distributed.group.WORLD)(share, LABELS)
    expected = formulas.cross_entropy(logits, LABELS, 0.2, 0.01)
    torch.autograd.backward([found.sum(), expected.sum()])
    assert_near(found, expected)
    assert_near(share.grad, logits.grad.chunk(2, 1)[rank])
    distributed.barrier()
    os._exit(child and os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
