import torch
from rig import case


@case(torch.randn(3, 4), torch.tensor([True, False, True]), torch.tensor([3]))
def mask_beside_an_index(x, mask, index):
    return x[mask, index]


@case(torch.randn(2, 2, 3, 4), torch.eye(2, 3, dtype=torch.bool), torch.tensor([-1]))
def matrix_mask_beside_an_index(x, mask, index):
    return x[:, mask, index]


@case(torch.tensor(3.0))
def nonzero_of_a_scalar(x):
    return x.nonzero()


@case(torch.tensor([[torch.nan, 1], [0, 1]]))
def unique_with_nan(x):
    return torch.unique(x, return_inverse=True, return_counts=True)


@case(torch.tensor([2**31 - 1, 3, 3]))
def unique_consecutive_from_the_largest_int32(x):
    return torch.unique_consecutive(x, return_inverse=True, return_counts=True)


@case(torch.arange(-30, 70) / 7)
def histogram_of_values_on_edges(x):
    return torch.histc(x, 7, -1, 2), torch.histc(x, 2, 2e9, 3e9)
