import sys
from typing import Any

from autopatch.compat.torch_export import KEEPS_WEIGHTS_IN_FILES
from autopatch.engine.patch import Function, patch
from autopatch.export.weights import moving


@patch("torch._dynamo.trace_rules:lookup_inner", unless=KEEPS_WEIGHTS_IN_FILES.unmet)
def trace_registration_hook(lookup: Function, /, obj: Any, *args: Any, **kwargs: Any) -> Any:
    """Let torch.compile see that the hook on new parameters and buffers does nothing in a graph.

    Why: it skips autopatch's code, so a `forward` that assigns to a buffer would break the graph.
    """
    rule = lookup(obj, *args, **kwargs)  # the caller needs the reasons that this notes
    return sys.modules["torch._dynamo.trace_rules"].UserFunctionVariable if obj is moving.on_registration else rule
