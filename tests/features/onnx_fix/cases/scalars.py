"""Python numbers and type promotion, which patches of the exporter mend for all operators."""

import torch
from rig import case

DOUBLES = torch.tensor([-2.0, 0.1, 3.0], dtype=torch.float64)
HALVES = torch.tensor([-200.0, 0.0, 0.1, 0.3, 1.5, 3.0], dtype=torch.float16)
INTEGERS = torch.tensor([-3, 2, 5])


@case(torch.tensor([1.0]))
def both_zeros_as_constants(x):
    return 1 / (x * 0.0), 1 / (x * -0.0)


@case(DOUBLES, rtol=1e-12, atol=0)
def float64_and_python_floats(x):
    return x * 0.1, x * 1e100, x == 0.1, x.masked_fill(x > 1, 0.3), torch.add(x, x, alpha=0.1), x.deg2rad()


@case(HALVES, rtol=2e-3, atol=0)
def float16_and_numbers_out_of_its_range(x):
    return x / 1e5, x * 1e-8


@case(HALVES)
def float16_quotient_that_is_rounded(x):
    return torch.div(x, 0.3, rounding_mode="trunc"), x // 0.3


@case(HALVES)
def float16_compared_with_a_number(x):
    return x == 0.1, x > 0.3, x.bfloat16() == 0.1


@case(HALVES, torch.tensor([0, 2], dtype=torch.uint8), rtol=2e-3)
def outputs_that_are_cast_back(halves, unsigned):
    return halves.sum(), halves.cumsum(0), unsigned.any()


@case(INTEGERS)
def arithmetic_by_its_long_names(x):
    return torch.divide(x, 2), torch.multiply(x, 0.5), torch.subtract(x, 0.5)


@case(HALVES, dynamic=True, rtol=2e-3)
def control_float16_and_sizes(x):
    return x > x.shape[0], x * x.shape[0], x * 0.1, x == x.flip(0)
