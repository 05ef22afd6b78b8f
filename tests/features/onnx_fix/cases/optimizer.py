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


@case(torch.randn(4, 4), torch.randn(4, 4))
def product_of_blocks(x, y):
    return (x.reshape(4, 2, 2) @ y.reshape(4, 2, 2)).reshape(4, 4)


@case(torch.randn(4, 4), torch.randn(2, 4, 4))
def product_broadcast_through_a_reshape(x, y):
    return (x.reshape(2, 1, 2, 4) @ y).reshape(2, 4, 4)


@case(torch.randn(3, 4), torch.randn(3, 4))
def index_add_over_all_rows(x, y):
    return x.index_add(0, torch.arange(3), y)


@case(torch.tensor([-5.0, 0.5, 9.0]))
def clamps_that_do_not_meet(x):
    return x.clamp(0, 1).clamp(2, 3)


@case(torch.tensor([-5.0, 0.5, 9.0]))
def relu_after_a_negative_ceiling(x):
    return torch.nn.functional.hardtanh(x, -3, -1).relu()


@case(torch.tensor([-5.0, 0.5, 9.0]))
def bounds_that_add_a_dimension(x):
    return x.maximum(torch.tensor([[0.0]])).minimum(torch.tensor([[3.0]]))


@case(torch.zeros(3), dynamic=True)
def distance_to_a_size(x):
    return (torch.tensor([-10]) + x.shape[0]).abs()


@case(torch.zeros(3), dynamic=True)
def row_of_a_matrix_of_sizes(x):
    return (
        torch.cat([torch.tensor([5, 6, 7]), torch.tensor([1]) + x.shape[0]])
        .view(2, 2)
        .index_select(0, torch.tensor([1]))
    )


@case()
def pooling_of_a_constant():
    return torch.nn.functional.avg_pool1d(torch.arange(5.0)[None], 2, ceil_mode=True)


@case()
def resampling_of_a_constant():
    return torch.nn.functional.interpolate(torch.arange(10.0)[None, None], scale_factor=0.7)
