import torch
from rig import case

MATRIX = torch.randn(3, 4)


@case(MATRIX, torch.randn(4), dynamic=True)
def copy_of_a_row(x, row):
    return x.clone().copy_(row).sum()


@case(torch.tensor([[1, torch.nan], [torch.inf, 2]]), torch.tensor([[2**53 + 1]]))
def diagonal_beside_nan(x, integers):
    return x.diagonal(), integers.diagonal()


@case(torch.randn(3, 4, 5), dynamic=True)
def control_diagonals(x):
    return x.diagonal(-1, 2, 0), x.diagonal(2, -1, 1)


@case(MATRIX, dynamic=True)
def repeats_that_are_symbolic(x):
    return x.repeat_interleave(x.shape[0], 0)


@case(torch.tensor(1.0))
def empty_window_of_a_scalar(x):
    return x.unfold(0, 0, 1)


@case(MATRIX, dynamic=True)
def strides_of_a_transposed_tensor(x):
    return x.t().as_strided((2, 2), (1, 2))


@case(MATRIX)
def strides_of_a_slice(x):
    return x[1:].as_strided((2, 2), (1, 2), 4), x[:, 1:].as_strided((2, 2), (4, 1))


@case(MATRIX, refused="as_strided")
def strides_that_leave_the_view(x):
    return x[:, 1:].as_strided((4,), (1,))
