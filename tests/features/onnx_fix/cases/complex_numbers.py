import torch
from rig import case

PLAIN = torch.randn(3, 2, dtype=torch.complex64)
EXTREME = torch.tensor([1e25 + 1e25j, 1e-25 - 2e-25j, -1 + 0j, 3 + 4j, -2j])


@case(EXTREME, atol=0)
def complex_abs_of_extremes(z):
    return z.abs(), (z * 0).abs()


@case(EXTREME)
def complex_angle_on_the_axes(z):
    return z.angle()


@case(PLAIN[:, :1], EXTREME, atol=0)
def complex_division_by_extremes(z, divisor):
    return z / divisor, z / 2j


@case(EXTREME, atol=0)
def complex_reciprocal_of_extremes(z):
    return z.reciprocal()


@case(PLAIN)
def complex_alpha(z):
    return torch.add(z, z, alpha=2j), torch.sub(z, 1, alpha=1 + 2j)


@case(PLAIN)
def complex_reduction_over_no_dims(z):
    return z.sum(()), z.mean(())


@case(PLAIN.to(torch.complex128), rtol=1e-12, atol=0)
def complex128_and_a_python_complex(z):
    return z + 0.1j, z * (0.3 - 0.1j)
