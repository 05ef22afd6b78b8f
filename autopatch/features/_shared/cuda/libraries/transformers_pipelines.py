from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.arguments import Arguments
from autopatch.features._shared.cuda.target import target, translate


@patch("transformers.pipelines.base:Pipeline.__init__")
def pipeline_device(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Translate the `device` of a pipeline.

    Why: it selects that device around every call. It looks for an index among real accelerators, and -1 means the CPU.
    """
    call = Arguments(init, args, kwargs)
    if not isinstance(call["device"], int) or (target().is_cpu and call["device"] >= 0):
        call["device"] = translate(call["device"])
    init(*call.args, **call.kwargs)
