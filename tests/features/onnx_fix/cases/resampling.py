import torch
from rig import case
from torch.nn.functional import grid_sample, interpolate

IMAGE = torch.randn(1, 2, 7, 30)


@case(torch.randn(2, 2, 26), torch.randn(22), dynamic=True)
def nearest_at_a_tie(x, other):
    return interpolate(x, size=other.shape)


@case(torch.randn(1, 1, 90))
def nearest_with_a_scale_that_float32_rounds(x):
    return interpolate(x, scale_factor=1.3)


@case(IMAGE)
def nearest_with_one_scale(x):
    return torch.ops.aten.upsample_nearest2d(x, [11, 15], 1.7, None)


@case(IMAGE, atol=1e-5)
def linear_axis_that_keeps_its_size(x):
    return interpolate(x, scale_factor=1.05, mode="bilinear")


@case(IMAGE[..., :9], atol=1e-5)
def bicubic_image_that_keeps_its_size(x):
    return interpolate(x, scale_factor=1.05, mode="bicubic")


@case(IMAGE, atol=1e-5)
def antialias_with_a_scale(x):
    return interpolate(x, scale_factor=(0.6, 1.77), mode="bilinear", antialias=True)


@case(IMAGE, atol=1e-5)
def antialias_with_aligned_corners(x):
    return interpolate(x, size=(9, 4), mode="bicubic", antialias=True, align_corners=True)


@case(IMAGE[0].double())
def control_linear_in_one_dimension(x):
    return interpolate(x, size=41, mode="linear", align_corners=True)


@case(torch.randn(1, 1, 4, 4), torch.arange(-12, 12).view(1, 3, 4, 2) / 2)
def nearest_reflection_at_a_tie(x, grid):
    return grid_sample(x, grid, "nearest", "reflection", align_corners=False)


@case(torch.randn(2, 2, 7, 9), dynamic=True)
def nearest_exact_at_a_tie(x):
    return interpolate(x, scale_factor=1.7, mode="nearest-exact")
