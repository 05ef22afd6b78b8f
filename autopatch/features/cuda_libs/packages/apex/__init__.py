"""NVIDIA's apex in plain PyTorch: the fused optimizers and norms, `amp` and `parallel`."""

from . import amp, normalization, optimizers, parallel

__version__ = "0.1"
__all__ = ["amp", "normalization", "optimizers", "parallel"]
