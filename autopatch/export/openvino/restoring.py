"""Put a model back as it was."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from autopatch.export.openvino.widening import is_narrow


@contextmanager
def restored(model: Any) -> Iterator[None]:
    """Restores its buffers' values and its attributes, such as `training` or a cache that `forward` fills."""
    tables = [vars(module) for module in model.modules()]
    tables += [value for table in tables for value in table.values() if type(value) in (dict, OrderedDict, set, list)]
    contents = [table.copy() for table in tables]
    # Narrow buffers are only ever read through casts.
    buffers = [
        (each, each._version, each.clone())
        for each in model.buffers()
        if not is_narrow(each) and not each.is_inference()
    ]
    try:
        yield
    finally:
        for table, content in zip(tables, contents, strict=True):
            table.clear()
            table.extend(content) if isinstance(table, list) else table.update(content)
        with torch.no_grad():
            for buffer, version, values in buffers:
                if buffer._version != version:
                    buffer.copy_(values)
