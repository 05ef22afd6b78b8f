"""A stand-in for the extension that flash-attention built from `csrc/xentropy`.

`total_classes` counts the classes of all ranks, where each has a share of the logits.
"""

from torch import Tensor

from autopatch.devices.kernels.precision import widened
from autopatch.features.cuda_libs import cross_entropy
from autopatch.features.cuda_libs.in_place import overwrite

__version__ = "0.1"


def forward(input: Tensor, labels: Tensor, smoothing: float, total_classes: int = -1) -> list[Tensor]:
    """Each row's loss and log-sum-exp."""
    cross_entropy.check_shapes(input, labels)
    logits = widened(input.detach())
    lse = logits.logsumexp(1)
    return [cross_entropy.losses(logits, lse, labels, smoothing, _classes(logits, total_classes)), lse]


def backward(
    grad_loss: Tensor,
    logits: Tensor,
    max_log_sum_exp: Tensor,
    labels: Tensor,
    smoothing: float,
    inplace: bool,
    total_classes: int = -1,
) -> Tensor:
    """The gradient of the logits. With `inplace` it takes their place."""
    grad = cross_entropy.softmax(logits.detach(), max_log_sum_exp)
    cross_entropy.subtract_targets_(grad, labels, smoothing, _classes(logits, total_classes)).mul_(grad_loss[:, None])
    return overwrite(logits, grad) if inplace else grad.to(logits.dtype)


def _classes(logits: Tensor, total_classes: int) -> int:
    return total_classes if total_classes > 0 else int(logits.shape[1])
