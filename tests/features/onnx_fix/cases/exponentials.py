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
