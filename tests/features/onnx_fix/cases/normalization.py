import torch
import torch.nn.functional as F
from rig import case


@case(torch.randn(4, 3, 5), torch.randn(3), torch.rand(3), dynamic=True)
def batch_norm_in_training(x, mean, variance):
    running = mean.clone(), variance.clone()
    return F.batch_norm(x, *running, weight=variance, bias=mean, training=True), running


@case(torch.randn(2, 5, dtype=torch.float64) * 1e-4, opset=23)
def rms_norm_of_small_doubles(x):
    return F.rms_norm(x, (5,))


@case(torch.randn(2, 3, 5).half() * 300, torch.randn(3, 5).half(), rtol=2e-3)
def control_rms_norm_of_halves(x, weight):
    return F.rms_norm(x, (3, 5), weight)
