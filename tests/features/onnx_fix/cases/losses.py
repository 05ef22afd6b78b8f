import torch
import torch.nn.functional as F
from rig import case

TARGET = torch.tensor([0, 3, -100])


@case(torch.randn(3, 4), TARGET, dynamic=True)
def label_smoothing(x, target):
    return F.cross_entropy(x, target, label_smoothing=0.2)


@case(torch.randn(2, 4, 3), TARGET.repeat(2, 1), torch.rand(4))
def label_smoothing_with_weights(x, target, weight):
    return [F.cross_entropy(x, target, weight, reduction=how, label_smoothing=0.2) for how in ("none", "mean", "sum")]


@case(torch.randn(3, 4), TARGET, torch.rand(4))
def total_weight_of_a_loss(x, target, weight):
    return torch.ops.aten.nll_loss_forward(x, target, weight, 1, -100)


@case(torch.zeros(0, 2))
def mean_squared_error_of_nothing(x):
    return F.mse_loss(x, x)
