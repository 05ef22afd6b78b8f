"""A third accelerator, whole. The test adds this file to a copy of autopatch, and its name to `BUILT_IN`."""

from autopatch.devices import ACCELERATORS
from autopatch.devices.accelerator import Accelerator
from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import CUDA


class Toy(Accelerator):
    name = "toy"
    backend = "toyccl"
    extension = "torch_toy"
    graph_class = "torch.toy.ToyGraph"


ACCELERATORS.insert(0, Toy())
FEATURE = Feature("toy", "CUDA code runs on a toy", includes=[CUDA], order=Order.DEVICE)
