from math import inf, nan

import torch
from rig import case

AXIS = torch.tensor([-inf, -2.0, -0.0, 0.0, 1e-3, 2.0, inf, nan])


@case(AXIS)
def atan2_on_the_axes(x):
    return torch.atan2(x[:, None], x)


@case(AXIS)
def angle_of_nan(x):
    return torch.angle(x)


@case(torch.tensor([0.0, 0.3, 7.5], dtype=torch.float64), rtol=1e-12, atol=0)
def sinc_of_float64(x):
    return torch.sinc(x)
