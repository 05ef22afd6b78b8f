import torch
import torch.nn.functional as F
from rig import case


@case(torch.randn(1, 2, 6, 7), dynamic=True)
def avg_pool2d_with_a_divisor(x):
    return F.avg_pool2d(x, 2, divisor_override=1), F.avg_pool2d(x, (3, 2), 2, 1, ceil_mode=True, divisor_override=5)


@case(torch.randn(2, 4, 5, 6))
def avg_pool3d_with_a_divisor(x):
    return F.avg_pool3d(x, 2, 3, (0, 1, 0), ceil_mode=True, count_include_pad=False, divisor_override=3)


@case(torch.randn(2, 3, 14, 7), dynamic=True, runs_on=[torch.randn(1, 3, 10, 23), torch.randn(2, 1, 3, 1)])
def adaptive_avg_pool2d_at_other_sizes(x):
    return F.adaptive_avg_pool2d(x, 7), F.adaptive_avg_pool2d(x[0], (2, None))


@case(torch.randn(2, 3, 12), dynamic=True, runs_on=[torch.tensor([[[1.0, torch.inf, 3, 4, 5, 6, torch.nan]]])])
def adaptive_avg_pool1d_keeps_infinities_in_their_windows(x):
    return F.adaptive_avg_pool1d(x, 4)


@case(torch.randn(2, 3, 8, 8), dynamic=True, runs_on=[torch.randn(2, 3, 11, 6), torch.randn(2, 3, 4, 17)])
def area_interpolation_at_other_sizes(x):
    return F.interpolate(x, size=(4, 2), mode="area"), F.interpolate(x, scale_factor=0.5, mode="area")


@case(torch.randn(2, 3, 6, 6), dynamic=True, runs_on=[torch.randn(2, 3, 11, 7).round(), torch.randn(2, 3, 2, 1)])
def adaptive_max_pool2d_at_other_sizes(x):
    return F.adaptive_max_pool2d(x, 3, return_indices=True), F.adaptive_max_pool1d(x[0], 2)


@case(
    torch.randn(2, 3, 6),
    dynamic=True,
    runs_on=[torch.tensor([[[1, torch.nan, 2, 0, -torch.inf, -torch.inf, -torch.inf]]])],
)
def adaptive_max_pool1d_keeps_nan_and_infinities(x):
    return F.adaptive_max_pool1d(x, 3, return_indices=True)
