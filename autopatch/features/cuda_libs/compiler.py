"""torch.compile is kept out of autopatch's code, but to a model a stand-in is one more layer."""

import os
import sys
from typing import Any

from autopatch.compat.torch import TRACE_RULES
from autopatch.engine.patch import Function, patch

_PACKAGE = sys.modules["autopatch"].__path__[0]
# Left out, so that a graph ends at them: writes that autograd must not see, lengths that would compile anew at each
# call, and Ascend's kernels, whose attention has no graph mode.
_TRACEABLE = tuple(
    os.path.join(_PACKAGE, each)
    for each in (
        *(f"devices/{name}" for name in ("__init__.py", "accelerator.py")),
        *(f"devices/kernels/{name}.py" for name in ("attention", "layers", "precision", "scoring")),
        *(f"features/cuda_libs/{name}.py" for name in ("arguments", "cross_entropy")),
        *(f"features/cuda_libs/packages/{name}" for name in ("dropout_layer_norm.py", "xformers/")),
        *(f"features/cuda_libs/packages/flash_attn/{name}" for name in ("_arguments.py", "_batched.py")),
        *(f"features/cuda_libs/packages/flash_attn/{name}/" for name in ("layers", "losses", "ops")),
    )
)


@patch("torch._dynamo.trace_rules:check_file", unless=TRACE_RULES.unmet)
def trace_stand_ins(check_file: Function, /, filename: str | None, is_inlined_call: bool = False) -> Any:
    """Let torch.compile read the stand-ins for flash_attn and xformers where a compiled function calls them.

    Why: it would break the graph at every layer, and `fullgraph=True` would refuse the model.
    """
    if is_inlined_call and filename and filename.startswith(_TRACEABLE):
        return sys.modules["torch._dynamo.trace_rules"].SkipResult(False, "a stand-in of cuda-libs")
    return check_file(filename, is_inlined_call)
