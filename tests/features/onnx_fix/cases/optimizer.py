import torch
from rig import case


@case(torch.tensor([[0.0, 0.0], [3.0, 4.0]]))
def epsilon_of_a_normalisation(x):
    return x / (x.norm(dim=-1, keepdim=True) + 1e-8)


@case(torch.tensor([0.0, 1.0]))
def epsilon_of_a_logarithm(x):
    return torch.log(x + 1e-10)


@case(torch.tensor([2e6]))
def factor_near_one(x):
    return x * 1.000005 - x
