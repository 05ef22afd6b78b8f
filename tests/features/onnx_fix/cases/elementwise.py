from math import inf, nan

import torch
import torch.nn.functional as F
from rig import case

SPECIAL = torch.tensor([-inf, -2.0, -0.0, 0.0, 0.5, 2.0, inf, nan])
DOUBLES = torch.tensor([-inf, -1e100, -0.7, 0.0, 0.2, 1e100, inf, nan], dtype=torch.float64)
BYTES = torch.tensor([0, 1, 100, 128, 255], dtype=torch.uint8)
EXACT = {"rtol": 1e-12, "atol": 0}


@case(SPECIAL)
def sign_of_nan(x):
    return torch.sign(x)


@case(SPECIAL[:-1])
def signbit_of_negative_zero(x):
    return torch.signbit(x), torch.signbit(x[0])


@case(SPECIAL)
def heaviside_of_nan(x):
    return torch.heaviside(x, x + 3)


@case(DOUBLES)
def isinf_of_large_float64(x):
    return torch.isinf(x), torch.nan_to_num(x)


@case(DOUBLES)
def isposinf_of_large_float64(x):
    return torch.isposinf(x)


@case(DOUBLES)
def isneginf_of_large_float64(x):
    return torch.isneginf(x)


@case(BYTES)
def isclose_of_integers(x):
    return torch.isclose(x[:, None], x, rtol=0.5, atol=1.5)


@case(SPECIAL)
def clamp_on_one_side(x):
    return x.clamp(min=0.0), x.clamp(max=1.0), x.clamp(nan, 1.0)


@case(SPECIAL)
def clamp_min_of_infinity(x):
    return x.clamp_min(0.0), x.clamp_min(x[-1])


@case(SPECIAL)
def clamp_max_of_infinity(x):
    return x.clamp_max(0.0), x.clamp_max(x[-1])


@case(DOUBLES, torch.tensor([-(2**50), 5, 2**50]), **EXACT)
def hardtanh_with_precise_bounds(floats, integers):
    return F.hardtanh(floats, -0.1, 0.1), F.hardtanh(integers, 0, 2**40 + 1)


@case(DOUBLES, torch.tensor([1, 2]), **EXACT)
def addcmul_with_a_precise_value(floats, integers):
    return floats.addcmul(floats, floats, value=0.1), integers.addcmul(integers, integers, value=2**24 + 1)


@case(DOUBLES, **EXACT)
def addcdiv_with_a_precise_value(x):
    return x.addcdiv(x, x + 3, value=0.1)


@case(SPECIAL)
def elu_with_an_input_scale(x):
    return torch.ops.aten.elu(x, 2.0, 3.0, 0.5)


@case(DOUBLES, **EXACT)
def celu_of_float64(x):
    return F.celu(x, 0.3)


@case(BYTES)
def left_shift_of_bytes(x):
    return x << 1, torch.bitwise_left_shift(1, x % 8)


@case(BYTES)
def right_shift_of_bytes(x):
    return x >> 1, torch.bitwise_right_shift(x, x % 8)
