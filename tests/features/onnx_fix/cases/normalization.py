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


@case(rtol=2e-3)
def batch_norm_of_large_halves():
    batch = torch.tensor([[600.0], [-300.0], [0.0]], dtype=torch.float16)
    return F.batch_norm(batch, None, None, training=True)


@case(torch.randn(2, 3), torch.randn(3), torch.rand(3))
def statistics_of_batch_norm_in_inference(x, mean, variance):
    return torch.native_batch_norm(x, None, None, mean, variance, False, 0.1, 1e-5)


@case(torch.randn(2, 3, dtype=torch.float64))
def statistics_of_layer_norm(x):
    return torch.native_layer_norm(x, (3,), None, None, 1e-5)
