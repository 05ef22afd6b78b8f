"""A stand-in for the extension that flash-attention builds from `csrc/layer_norm`.

It computes z = norm(x), where x = dropout(x0 * rowscale) * colscale + residual, on matrices of (rows, hidden size).
The caller's own autograd function joins the two passes. The names of the arguments are the extension's.
"""

import torch
from torch import Tensor

from autopatch.devices.kernels.precision import widened
from autopatch.features.cuda_libs.arguments import check_dropout

__version__ = "0.1"


def dropout_add_ln_fwd(
    x0: Tensor,
    residual: Tensor | None,
    gamma: Tensor,
    beta_: Tensor | None,
    rowscale_: Tensor | None,
    colscale_: Tensor | None,
    x0_subset_: Tensor | None,
    z_subset_: Tensor | None,
    dropout_p: float,
    epsilon: float,
    rowscale_const: float,
    z_numrows: int,
    gen_: torch.Generator | None,
    residual_in_fp32: bool = False,
    is_rms_norm: bool = False,
) -> list[Tensor | None]:
    """z, x, the mask of what dropout kept, and each row's mean and 1 / deviation. x is None if it equals x0."""
    _refuse_subsets(x0_subset_, z_subset_)  # `rowscale_const` and `z_numrows` have a meaning only with those
    kept = _draw(x0, dropout_p, gen_)
    x = _scaled(x0, kept, dropout_p, rowscale_, colscale_)
    x = x if residual is None else x + residual
    normed, mu, rsigma = _normalize(x, epsilon, is_rms_norm)
    stream = _stream(x, x0, residual, residual_in_fp32, kept, rowscale_, colscale_)
    return [_affine(normed, gamma, beta_).to(x0.dtype), stream, kept, mu, rsigma]


def dropout_add_ln_bwd(
    dz: Tensor,
    dx_: Tensor | None,
    x: Tensor,
    x0_: Tensor | None,
    dmask_: Tensor | None,
    mu: Tensor,
    rsigma: Tensor,
    gamma: Tensor,
    rowscale_: Tensor | None,
    colscale_: Tensor | None,
    x0_subset_: Tensor | None,
    z_subset_: Tensor | None,
    dropout_p: float,
    rowscale_const: float,
    x0_numrows: int,
    has_residual: bool,
    is_rms_norm: bool = False,
) -> list[Tensor | None]:
    """The gradients of x0, the residual, gamma and beta; the last two again as partial sums; then both for colscale."""
    _refuse_subsets(x0_subset_, z_subset_)
    normed = _normed(x, mu, rsigma, is_rms_norm)
    dx = _through_norm(widened(dz) * gamma, dx_, normed, rsigma, is_rms_norm)
    dx0 = _scaled(dx, dmask_, dropout_p, rowscale_, colscale_).to(dz.dtype)
    sums = _affine_sums(dz, normed)
    grads = [dx0, dx.to(x.dtype) if has_residual else None, *(each[0].to(gamma.dtype) for each in sums), *sums]
    if colscale_ is None:
        return grads
    column_sums = _scaled(dx * x0_, dmask_, dropout_p, rowscale_).sum(0, keepdim=True)
    return [*grads, column_sums[0].to(colscale_.dtype), column_sums]


def dropout_add_ln_parallel_residual_fwd(
    x0: Tensor,
    x1_: Tensor | None,
    residual: Tensor | None,
    gamma0: Tensor,
    beta0_: Tensor | None,
    gamma1_: Tensor | None,
    beta1_: Tensor | None,
    dropout_p: float,
    epsilon: float,
    gen_: torch.Generator | None,
    residual_in_fp32: bool = False,
    is_rms_norm: bool = False,
) -> list[Tensor | None]:
    """z0, z1, x, two masks, the means and 1 / deviation, for x = dropout(x0) + dropout(x1) + residual."""
    kept0, kept1 = (None if each is None else _draw(each, dropout_p, gen_) for each in (x0, x1_))
    x = _scaled(x0, kept0, dropout_p)
    x = x if x1_ is None else x + _scaled(x1_, kept1, dropout_p)
    x = x if residual is None else x + residual
    normed, mu, rsigma = _normalize(x, epsilon, is_rms_norm)
    z0 = _affine(normed, gamma0, beta0_).to(x0.dtype)
    z1 = None if gamma1_ is None else _affine(normed, gamma1_, beta1_).to(x0.dtype)
    return [z0, z1, _stream(x, x0, residual, residual_in_fp32, kept0, x1_), kept0, kept1, mu, rsigma]


def dropout_add_ln_parallel_residual_bwd(
    dz0: Tensor,
    dz1_: Tensor | None,
    dx_: Tensor | None,
    x: Tensor,
    dmask0_: Tensor | None,
    dmask1_: Tensor | None,
    mu: Tensor,
    rsigma: Tensor,
    gamma0: Tensor,
    gamma1_: Tensor | None,
    dropout_p: float,
    has_x1: bool,
    has_residual: bool,
    is_rms_norm: bool = False,
) -> list[Tensor | None]:
    """The gradients of x0, x1, the residual, gamma0, beta0, gamma1 and beta1; the last four again as partial sums."""
    normed = _normed(x, mu, rsigma, is_rms_norm)
    dnormed = widened(dz0) * gamma0
    dnormed = dnormed if gamma1_ is None else dnormed + widened(dz1_) * gamma1_
    dx = _through_norm(dnormed, dx_, normed, rsigma, is_rms_norm)
    sums = [*_affine_sums(dz0, normed), *((None, None) if gamma1_ is None else _affine_sums(dz1_, normed))]
    return [
        _scaled(dx, dmask0_, dropout_p).to(dz0.dtype),
        _scaled(dx, dmask1_, dropout_p).to(dz0.dtype) if has_x1 else None,
        dx.to(x.dtype) if has_residual else None,
        *(None if each is None else each[0].to(gamma0.dtype) for each in sums),
        *sums,
    ]


def _refuse_subsets(x0_subset: Tensor | None, z_subset: Tensor | None) -> None:
    if x0_subset is not None or z_subset is not None:
        raise NotImplementedError("autopatch's dropout_layer_norm does not implement x0_subset and z_subset")


def _draw(x: Tensor, dropout_p: float, generator: torch.Generator | None) -> Tensor | None:
    check_dropout("dropout_p", dropout_p)
    if not dropout_p:
        return None
    return (x.new_empty(x.shape, dtype=torch.float32).uniform_(generator=generator) >= dropout_p).to(torch.uint8)


def _scaled(
    x: Tensor, kept: Tensor | None, dropout_p: float, rowscale: Tensor | None = None, colscale: Tensor | None = None
) -> Tensor:
    """It only multiplies each element, so it is its own backward pass."""
    x = widened(x)
    x = x if kept is None else torch.where(kept.bool(), x / (1 - dropout_p), 0)
    x = x if rowscale is None else x * rowscale[:, None]
    return x if colscale is None else x * colscale


def _stream(x: Tensor, x0: Tensor, residual: Tensor | None, in_fp32: bool, *changes: Tensor | None) -> Tensor | None:
    """x in the residual's type, or None if that is just x0."""
    if residual is not None:
        return x.to(residual.dtype)
    dtype = torch.float32 if in_fp32 else x0.dtype
    return None if dtype == x0.dtype and all(each is None for each in changes) else x.to(dtype)


def _normalize(x: Tensor, epsilon: float, is_rms_norm: bool) -> tuple[Tensor, Tensor, Tensor]:
    mu = x.mean(1)
    centered = x if is_rms_norm else x - mu[:, None]
    rsigma = torch.rsqrt(centered.square().mean(1) + epsilon)
    return centered * rsigma[:, None], mu, rsigma


def _normed(x: Tensor, mu: Tensor, rsigma: Tensor, is_rms_norm: bool) -> Tensor:
    return (widened(x) if is_rms_norm else widened(x) - mu[:, None]) * rsigma[:, None]


def _affine(normed: Tensor, gamma: Tensor, beta: Tensor | None) -> Tensor:
    return normed * gamma if beta is None else normed * gamma + beta


def _affine_sums(dz: Tensor, normed: Tensor) -> tuple[Tensor, Tensor]:
    return (widened(dz) * normed).sum(0, keepdim=True), widened(dz).sum(0, keepdim=True)


def _through_norm(dnormed: Tensor, dx: Tensor | None, normed: Tensor, rsigma: Tensor, is_rms_norm: bool) -> Tensor:
    """The whole gradient of x, of which `dx` is what came by the residual stream."""
    grad = dnormed - normed * (dnormed * normed).mean(1, keepdim=True)
    grad = (grad if is_rms_norm else grad - dnormed.mean(1, keepdim=True)) * rsigma[:, None]
    return grad if dx is None else grad + dx
