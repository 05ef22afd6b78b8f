from math import inf

import torch
from rig import case

ROWS = torch.tensor([[-200.0, 0.0, 1.0, 200.0, 199.0], [-inf, -inf, 1.0, inf, 2.0]])


@case(ROWS, ROWS.double(), dynamic=True)
def logcumsumexp_over_a_wide_range(x, doubles):
    return x.logcumsumexp(-1), doubles.logcumsumexp(0)
