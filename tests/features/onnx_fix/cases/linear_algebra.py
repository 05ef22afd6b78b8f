import torch
from rig import case

NANS, MATRIX = torch.full((2, 2), torch.nan), torch.randn(2, 2)


@case(NANS, MATRIX[None])
def baddbmm_does_not_read_its_input(unread, batch):
    return torch.baddbmm(unread, batch, batch, beta=0, alpha=0.5)


@case(NANS, MATRIX.repeat(3, 1, 1))
def addbmm_does_not_read_its_input(unread, batch):
    return torch.addbmm(unread, batch, batch, beta=0)


@case(MATRIX.double(), rtol=1e-12, atol=0)
def addmm_of_doubles(x):
    return torch.addmm(x, x, x, beta=0.1, alpha=0.3)


@case(MATRIX.double(), rtol=1e-12, atol=0)
def addr_of_doubles(x):
    return torch.addr(x, x[0], x[1], beta=0.1)


@case(torch.randn(3, 3), torch.randn(3, 3), dynamic=True)
def cross_without_a_dimension(x, y):
    return torch.cross(x, y)


@case(torch.eye(40) * torch.tensor([100, 0.01, 1.5, 0]).view(4, 1, 1))
def logdet_beyond_the_range_of_floats(x):
    return x.logdet()
