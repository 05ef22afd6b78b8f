from math import inf

import torch
from rig import case

FLOATS = torch.tensor([-1e7, -1.0, -0.1, 0.0, 0.1, 1.0, 7.0, 1e7])
LARGE = torch.tensor([-(2**62) - 1, -(2**24) - 1, -7, -2, 1, 3, 2**24 + 1, 2**53 + 1])


@case(FLOATS)
def floor_divide_of_floats(x):
    return x[:, None] // x, x // inf


@case(FLOATS)
def div_of_floats_rounding_down(x):
    return torch.div(x, 0.1, rounding_mode="floor")


@case(LARGE)
def div_of_large_integers_rounding_down(x):
    return torch.div(x[:, None], x, rounding_mode="floor")


@case(LARGE)
def div_of_large_integers_rounding_to_zero(x):
    return torch.div(x[:, None], x, rounding_mode="trunc")


@case(FLOATS)
def remainder_of_floats(x):
    return x[:, None] % x, x % inf, torch.remainder(2.5, x)


@case(torch.arange(-20500.0, 20000.0, 1000.0))
def round_to_thousands(x):
    return torch.round(x, decimals=-3)


@case(torch.tensor([0, 7, 200], dtype=torch.uint8), torch.tensor([-7, 7], dtype=torch.int16))
def control_division_of_small_integers(unsigned, signed):
    return torch.div(unsigned, 3, rounding_mode="floor"), torch.div(signed, -2, rounding_mode="floor"), signed // 2
