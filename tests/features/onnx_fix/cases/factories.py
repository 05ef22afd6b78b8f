import torch
from rig import case

DOUBLES = torch.tensor([1.0, 3.0], dtype=torch.float64)
EXACTLY = {"rtol": 1e-14, "atol": 0}


@case(**EXACTLY)
def full_of_a_double():
    return torch.full((2,), 0.1, dtype=torch.float64)


@case()
def full_of_a_complex_number():
    return torch.full((2,), 1 + 2j)


@case(DOUBLES, **EXACTLY)
def full_like_doubles(x):
    return torch.full_like(x, 0.1)


@case(torch.tensor([1]))
def new_full_of_a_large_number(x):
    return x.new_full((2,), 1e10 + 1)


@case(DOUBLES, **EXACTLY)
def doubles_filled(x):
    return x.clone().fill_(0.1)


@case(DOUBLES)
def doubles_masked_with_the_lowest(x):
    return x.masked_fill(x > 2, torch.finfo(x.dtype).min)


@case(**EXACTLY)
def linspace_of_doubles():
    return torch.linspace(0.1, 0.7, 4, dtype=torch.float64)


@case()
def arange_whose_length_float32_misses():
    return torch.arange(0, 0.3, 0.1), torch.arange(1, 1.3, 0.1)


@case()
def arange_from_an_integer_to_a_float():
    return torch.arange(1, 3.5)


@case()
def arange_of_large_int32():
    return torch.arange(2**24 + 1, 2**24 + 5, 1, dtype=torch.int32)


@case(torch.zeros(3000), dynamic=True)
def arange_of_many_small_steps(x):
    return torch.arange(0, x.shape[0], 0.1)


@case()
def hamming_window():
    return torch.hamming_window(8)


@case()
def hann_window_of_one():
    return torch.hann_window(1)


@case()
def blackman_window_of_one():
    return torch.blackman_window(1)
