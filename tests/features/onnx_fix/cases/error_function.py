from math import inf, nan

import torch
from rig import case

POINTS = torch.tensor([-inf, -3.0, 0.0, 1.0, 1.7, 1.8, 3.0, 5.0, 9.0, 200.0, inf, nan])


@case(POINTS, rtol=2e-5, atol=0)
def erfc_in_the_tail(x):
    return torch.erfc(x)


@case(POINTS, rtol=2e-5, atol=0)
def erfcx_in_the_tail(x):
    return torch.special.erfcx(x)


@case(POINTS)
def log_ndtr_in_the_tail(x):
    return torch.special.log_ndtr(-x)
