"""rotary_emb, xentropy_cuda_lib and dropout_layer_norm, whose callers join the two passes themselves."""

from itertools import product

import dropout_layer_norm as ln
import formulas
import pytest
import rotary_emb
import torch
import xentropy_cuda_lib as xentropy
from formulas import assert_near, sample

TYPES = torch.float64, torch.bfloat16


def exact(*tensors):
    return [each.double().clone().requires_grad_() for each in tensors]


def assert_all_near(found, expected, dtype):
    for one, other in zip(found, expected, strict=True):
        assert one.dtype == dtype
        assert_near(one, other)


def check_rotating_views_in_place_inside_an_autograd_function():
    def rotate(x, backwards):
        rotary_emb.apply_rotary(*x.chunk(2, -1), cos[:, None], sin[:, None], *x.chunk(2, -1), backwards)
        return x

    class Rotate(torch.autograd.Function):
        forward = staticmethod(lambda _, x: rotate(x, False))
        backward = staticmethod(lambda _, grad: rotate(grad, True))

    for dtype in TYPES:
        cos, sin = formulas.angles(5, 2, dtype)
        formulas.compare(
            lambda x: [Rotate.apply(each) for each in (x * 1).split(2, 2)],
            lambda x, cos=cos, sin=sin: formulas.rotary(x, cos, sin).split(2, 2),
            sample(2, 5, 3, 4, dtype=dtype),
        )


def check_cross_entropy():
    labels = torch.tensor([0, 5, -100, 2])
    for dtype, smoothing, inplace in product(TYPES, (0.0, 0.2), (False, True)):
        logits, weights = sample(4, 6, dtype=dtype), sample(4) * (labels >= 0)
        expected = formulas.cross_entropy(*(inputs := exact(logits)), labels, smoothing)
        losses, lse = xentropy.forward(logits, labels, smoothing)
        assert losses.dtype == lse.dtype == torch.promote_types(dtype, torch.float32)
        assert_near(losses * (labels >= 0), expected)
        grad = xentropy.backward(weights.to(lse.dtype), logits, lse, labels, smoothing, inplace, 6)
        assert_all_near([grad], torch.autograd.grad(expected, inputs, weights), dtype)
        assert (grad is logits) == inplace


def check_a_share_of_the_classes():
    logits, labels = sample(2, 3), torch.tensor([1, 4])
    losses, lse = xentropy.forward(logits, labels, 0.1, 6)
    assert_near(losses, 0.1 * (lse - logits.sum(1) / 6) + 0.9 * (lse - logits[:, 1]) * torch.tensor([1, 0]))
    with pytest.raises(ValueError, match=r"labels \(rows,\)"):
        xentropy.forward(logits, labels[:1], 0.0)


def check_a_plain_norm():
    for dtype, is_rms in product(TYPES, (False, True)):
        x0, gamma, dz = sample(5, 8, dtype=dtype), sample(8, dtype=dtype), sample(5, 8, dtype=dtype)
        z, x, kept, *stats = ln.dropout_add_ln_fwd(x0, None, gamma, *[None] * 5, 0.0, 1e-5, 1.0, 0, None, False, is_rms)
        dx0, dresidual, dgamma, _, _, _ = ln.dropout_add_ln_bwd(
            dz, None, x0, None, None, *stats, gamma, *[None] * 4, 0.0, 1.0, 0, False, is_rms
        )
        assert x is kept is dresidual is None
        expected = formulas.norm(*(inputs := exact(x0, gamma)), is_rms=is_rms)
        assert_all_near([z, dx0, dgamma], [expected, *torch.autograd.grad(expected, inputs, dz.double())], dtype)
    assert ln.dropout_add_ln_fwd(x0, None, gamma, *[None] * 5, 0.0, 1e-5, 1.0, 0, None, True)[1].dtype == torch.float32
    with pytest.raises(NotImplementedError, match="x0_subset"):
        ln.dropout_add_ln_fwd(x0, None, gamma, None, None, None, x0, x0, 0.0, 1e-5, 1.0, 0, None)


def check_dropout_scales_and_a_residual():
    for dtype, is_rms in product(TYPES, (False, True)):
        x0, residual, dz, dx = sample(4, 20, 8, dtype=dtype)
        (gamma, beta, columns), rows = sample(3, 8, dtype=dtype), sample(20, dtype=dtype)
        scales = rows, columns, None, None, 0.25
        z, x, kept, *stats = ln.dropout_add_ln_fwd(x0, residual, gamma, beta, *scales, 0.1, 1.0, 0, None, False, is_rms)
        grads = ln.dropout_add_ln_bwd(dz, dx, x, x0, kept, *stats, gamma, *scales, 1.0, 0, True, is_rms)
        assert kept.dtype == torch.uint8 and 0.6 < kept.float().mean() < 0.9
        x0, residual, gamma, beta, columns = inputs = exact(x0, residual, gamma, beta, columns)
        total = x0 * rows[:, None] * kept / 0.75 * columns + residual
        expected = formulas.norm(total, gamma, beta, 0.1, is_rms), total
        expected += torch.autograd.grad(expected, inputs, exact(dz, dx))
        assert_all_near([z, x, *grads[:4], grads[6]], expected, dtype)


def check_parallel_residuals():
    for dtype, is_rms in product(TYPES, (False, True)):
        (x0, x1, residual, *upstream), affine = sample(6, 20, 8, dtype=dtype), sample(4, 8, dtype=dtype)
        z0, z1, x, kept0, kept1, *stats = ln.dropout_add_ln_parallel_residual_fwd(
            x0, x1, residual, *affine, 0.25, 0.1, None, False, is_rms
        )
        grads = ln.dropout_add_ln_parallel_residual_bwd(
            *upstream, x, kept0, kept1, *stats, affine[0], affine[2], 0.25, True, True, is_rms
        )
        x0, x1, residual, *affine = inputs = exact(x0, x1, residual, *affine)
        total = (x0 * kept0 + x1 * kept1) / 0.75 + residual
        expected = formulas.norm(total, *affine[:2], 0.1, is_rms), formulas.norm(total, *affine[2:], 0.1, is_rms), total
        expected += torch.autograd.grad(expected, inputs, exact(*upstream))
        assert_all_near([z0, z1, x, *grads[:7]], expected, dtype)
