"""What torch.export saw of a value when it traced the model. ONNX knows neither its strides nor its device."""

from typing import Any

import torch


def traced_tensor(value: Any) -> Any:
    """The fake tensor that stood for a value while the model was traced, or None if the exporter kept none."""
    producer = value.producer()
    node = (value if producer is None else producer).meta.get("node")
    example = None if node is None else node.meta.get("val")
    return example if isinstance(example, torch.Tensor) else None


def in_example(size: Any) -> Any:
    """What a size or stride of a fake tensor is for the example inputs, or None if it depends on their values."""
    return size if isinstance(size, int) else size.node.hint
