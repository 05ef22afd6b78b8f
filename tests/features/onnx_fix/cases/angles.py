from math import inf, nan

import torch
from rig import case

AXIS = torch.tensor([-inf, -2.0, -0.0, 0.0, 1e-3, 2.0, inf, nan])


@case(AXIS)
def atan2_on_the_axes(x):
    return torch.atan2(x[:, None], x)
