from math import inf

import torch
from rig import case


@case(torch.tensor([2, 3, 9]), torch.tensor([0.5, -1.0, 2.5]))
def integers_to_the_power_of_floats(base, exponent):
    return base**exponent


@case(torch.tensor([-3, -1, 0, 1, 2, 3]), torch.tensor([-3, -2, 0, 1, 35, 39]))
def large_powers_of_integers(base, exponent):
    return base[:, None] ** exponent, base[1:5] ** (exponent[:, None].abs() + 64)


@case(torch.tensor([-7, 3, 7]))
def large_constant_power_of_integers(x):
    return x**21


@case(torch.tensor([-inf, -0.0, 0.0, 2.0, inf]))
def powers_that_are_roots(x):
    return x**0.5, x**-0.5


@case(torch.tensor([0.0, 0.5, 2.0]))
def control_ordinary_powers(x):
    return 10000**x, x**2, x**x, 2 ** x.long()
