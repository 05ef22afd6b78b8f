"""Who is shown a stand-in: the program is, and the libraries that would expect the whole real package are not."""

import sys
from types import FrameType

from autopatch.engine.namesakes import why_not_the_library
from autopatch.features.cuda_libs import loading

# Each has a way of its own without these packages. With them it would call private functions, or generate kernels.
_KEPT_AWAY = frozenset(
    {
        *("torch", "functorch", "torchao", "torch_npu", "torchair"),
        *("accelerate", "bitsandbytes", "deepspeed", "diffusers", "kernels", "peft", "transformers"),
    }
)
# The parts of those libraries that import what the program has named: in its code, or in a pickle.
_ON_BEHALF = (
    "diffusers.utils.dynamic_modules_utils",
    "torch._dynamo.guards",
    "torch._dynamo.output_graph",
    "torch._dynamo.symbolic_convert",
    "torch.distributed.distributed_c10d",
    "torch.hub",
    "torch.serialization",
    "transformers.dynamic_module_utils",
)
# These pass on their caller's question.
_GO_BETWEENS = frozenset(
    {
        *("importlib", "_frozen_importlib", "_frozen_importlib_external", "pkgutil"),
        *("autopatch", "importlib_metadata", "lightning_utilities", "wrapt"),
    }
)


def sees_stand_ins() -> bool:
    """Whether the code that is importing a package, or asking about one, is to be shown a stand-in."""
    module = _asker(sys._getframe(1))
    if module.startswith("xformers.") and not loading.is_loaded("xformers"):
        return False  # the real one would take flash_attn's native module from the stand-in, and fail to import
    package = module.partition(".")[0]
    return package not in _KEPT_AWAY or module in _ON_BEHALF or bool(why_not_the_library(package))


def _asker(frame: FrameType | None) -> str:
    while frame:
        module = str(frame.f_globals.get("__name__"))
        is_import_hook = frame.f_code.co_name == "find_spec"  # another one may ask every finder in turn
        if module.partition(".")[0] not in _GO_BETWEENS and not is_import_hook:
            return module
        frame = frame.f_back
    return ""
