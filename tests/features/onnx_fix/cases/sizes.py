import math

import torch
from rig import case

HUNDRED = torch.zeros(100)


@case(HUNDRED, dynamic=True)
def floor_division_of_a_negative_size(x):
    return x + (x.shape[0] - 130) // 4, x + x.shape[0] // -7


@case(HUNDRED, dynamic=True)
def floor_of_a_scaled_size(x):
    return x + math.floor(x.shape[0] * 0.29), x + math.trunc(x.shape[0] * 0.29)


@case(HUNDRED, dynamic=True)
def ceiling_of_a_scaled_size(x):
    return x + math.ceil(x.shape[0] * 0.07)


@case(HUNDRED.double(), dynamic=True, rtol=1e-12, atol=0)
def float64_and_a_ratio_of_sizes(x):
    return x + x.shape[0] / 11, x + torch.sym_max(-(x.shape[0] ** 0.3), -9.0)


@case(torch.zeros(21, dtype=torch.int64), dynamic=True)
def large_power_of_a_size(x):
    return x + x.shape[0] ** 13


@case(torch.tensor([0.1], dtype=torch.float64), rtol=1e-12, atol=0)
def item_of_float64(x):
    return x * x.item()


@case(torch.randn(10, 4), dynamic=True)
def control_ordinary_sizes(x):
    return x[: x.shape[0] // 2], x * x.shape[1] ** -0.5, x / x.shape[0]
