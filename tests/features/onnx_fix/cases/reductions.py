from math import inf, nan

import torch
from rig import case

BLOCK = torch.randn(2, 3, 4)
EMPTY = torch.zeros(0, 3)
EXACT = {"rtol": 1e-12, "atol": 0}


@case(BLOCK, **EXACT)
def softmax_in_another_dtype(x):
    return x.softmax(1, dtype=torch.float64), x.log_softmax(1, dtype=torch.float64)


@case(torch.tensor([[1, nan, -2], [inf, 0, 1], [-inf, 0, 1], [-inf, -inf, -inf]], dtype=torch.float64), **EXACT)
def log_softmax_of_nan_in_float64(x):
    return x.log_softmax(1), x.log_softmax(0)


@case(torch.tensor([[1, 2], [3, 6]]))
def mean_of_integers(x):
    return x.mean(1, dtype=torch.float32)


@case(BLOCK, EMPTY)
def mean_of_nothing(x, empty):
    return x[x > 100].mean(), x[x > 0].mean(), empty.mean(0)


@case(BLOCK, EMPTY)
def variance_without_degrees_of_freedom(x, empty):
    return x.var(0, correction=3), x.std((1, 2), correction=3), empty.var(0)


@case(torch.tensor([[2**53 + 1, 2, -5], [-(2**62) - 1, 2**40, 1]]), dynamic=True)
def sum_of_large_integers(x):
    return x.sum(), x.sum(0), x.sum(1, keepdim=True)


@case(torch.tensor([[3**20, 3**19, 1], [2**53 + 1, -1, 1]]))
def product_of_large_integers(x):
    return x.prod(1), x.prod(0, keepdim=True), x.prod()


@case(torch.tensor([[-inf, -200.0, -201.0], [-inf, -inf, -inf], [inf, 1.0, 2.0]]), EMPTY)
def logsumexp_after_masking(x, empty):
    return x.logsumexp(1), x[:2].logsumexp((0, 1), keepdim=True), empty.logsumexp(0)


@case(BLOCK, EMPTY)
def any_of_nothing(x, empty):
    return (x[x > 100] > 0).any(), (x > 1).any(-1), empty.any(0), empty.any((0, 1))


@case(BLOCK > 0)
def any_over_no_dims(x):
    return x.any(()), x.any((0, -1), keepdim=True)


@case(BLOCK > 0)
def all_over_no_dims(x):
    return x.all(()), x.all((0, -1))


@case(BLOCK)
def argmax_that_keeps_every_dim(x):
    return x.argmax(keepdim=True), x.argmin(keepdim=True)


@case(BLOCK)
def norm_that_keeps_every_dim(x):
    return torch.linalg.vector_norm(x, keepdim=True)


@case(BLOCK.double(), **EXACT)
def norm_of_a_fractional_order(x):
    return torch.linalg.vector_norm(x, 2.3, dim=-1)


@case(BLOCK, torch.tensor(2.5), dynamic=True)
def control_ordinary_reductions(x, scalar):
    return (
        x.mean(-1),
        x.var(1),
        (x > 0).sum(1),
        x.norm(dim=1),
        x.softmax(-1, dtype=x.dtype),
        scalar.mean(0),
        scalar.any(),
    )
