from math import inf, nan

import torch
import torch.nn.functional as F
from rig import case

WIDE = torch.tensor([-inf, -200.0, -20.0, -1.0, -1e-10, 0.0, 1e-10, 1e-5, 0.5, 20.0, 200.0, inf, nan])


@case(WIDE, atol=1e-30)
def log1p_of_small_numbers(x):
    return torch.log1p(x)


@case(WIDE, atol=1e-30)
def expm1_of_small_numbers(x):
    return torch.expm1(x)


@case(WIDE, atol=1e-30)
def logsigmoid_far_from_zero(x):
    return F.logsigmoid(x)


@case(WIDE)
def logaddexp_far_from_zero(x):
    return torch.logaddexp(x, x[:, None])


@case(WIDE)
def logaddexp2_far_from_zero(x):
    return torch.logaddexp2(x, x[:, None])


@case(2.0 ** torch.arange(-30, 60))
def log2_of_powers(x):
    return torch.log2(x).floor(), torch.log2(x * 1.5), torch.log2(x * 0)


@case(10.0 ** torch.arange(-9, 12))
def log10_of_powers(x):
    return torch.log10(x).floor(), torch.log10(x * 1.5)


@case(WIDE)
def logit_with_eps(x):
    return torch.logit(x, 0.1), torch.logit(x, 0.7)


@case(torch.tensor([0.0, 2.0, nan]))
def xlogy_of_zero_and_nan(x):
    return torch.xlogy(x[:, None], x)
