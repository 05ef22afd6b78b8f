import math

import torch
from rig import case

INDEX = torch.tensor([[0, 0, 2, 1], [0, 1, 2, 1]])


@case(torch.randn(3, 4), INDEX, torch.randn(2, 4))
def scatter_mean(x, index, source):
    return x.scatter_reduce(0, index, source, "mean"), x.scatter_reduce(-1, index, source, "mean", include_self=False)


@case(torch.tensor([-4, 7, 2**60]), torch.tensor([0, 0, 2]), torch.tensor([-1, -2, 2**60 + 2]))
def scatter_mean_of_integers(x, index, source):
    return x.scatter_reduce(0, index, source, "mean")


@case(torch.randn(3), torch.tensor([0, 0, 1]), torch.tensor([-math.inf, -math.inf, math.inf]))
def scatter_extremes_of_infinities(x, index, source):
    return [x.scatter_reduce(0, index, source, extreme, include_self=False) for extreme in ("amax", "amin")]
