import torch
import torch.nn.functional as F
from rig import case


@case(torch.randn(1, 2, 6, 7), dynamic=True)
def avg_pool2d_with_a_divisor(x):
    return F.avg_pool2d(x, 2, divisor_override=1), F.avg_pool2d(x, (3, 2), 2, 1, ceil_mode=True, divisor_override=5)


@case(torch.randn(2, 4, 5, 6))
def avg_pool3d_with_a_divisor(x):
    return F.avg_pool3d(x, 2, 3, (0, 1, 0), ceil_mode=True, count_include_pad=False, divisor_override=3)
