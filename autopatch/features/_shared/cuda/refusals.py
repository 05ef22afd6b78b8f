"""What cannot be translated raises an error that names the call and says what to do."""

import os
import re
import sys
import traceback
from typing import Any

from autopatch.base import log
from autopatch.devices import ACCELERATORS
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.failed_imports import stand_in_for
from autopatch.features._shared.cuda.target import Untranslatable, target

_NO_EXTENSIONS = "CUDA kernels run on NVIDIA GPUs only; use the library's PyTorch fallback, or a port of the extension"
_NATIVE_CUDA = "the call above names CUDA below Python, as TorchScript does; pass it a tensor's device, as in x.device"
_ADVICE = {
    r"libcudart|libc10_cuda|libtorch_cuda|libcuda\.so": f"the import above needs CUDA. {_NO_EXTENSIONS}",
    r"from the 'CUDA' backend|not linked with support for cuda|Found no NVIDIA driver": _NATIVE_CUDA,
}


@patch(
    "torch.cuda.graphs:CUDAGraph.__new__",
    "torch.cuda.graphs:graph.__init__",
    "torch.cuda.graphs:make_graphed_callables",
    "torch.cuda.graphs:graph_pool_handle",
    aliases=["torch.cuda:make_graphed_callables", "torch.cuda:graph_pool_handle"],
)
def refuse_cuda_graphs(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Refuse CUDA graphs.

    Why: a graph that captured nothing would replay nothing, and the model would stop learning in silence.
    """
    if not target():
        return original(*args, **kwargs)
    advice = "CUDA graphs are not translated; run the step eagerly"
    if graph_class := target().graph_class:
        advice += f", or port it to {graph_class}"
    raise Untranslatable(f"torch.cuda.{original.__qualname__.partition('.')[0]}", advice)


@patch(
    "torch.utils.cpp_extension:CUDAExtension", "torch.utils.cpp_extension:load", "torch.utils.cpp_extension:load_inline"
)
def refuse_cuda_extensions(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Refuse to build CUDA extensions. C++ ones are built as usual.

    Why: the build would fail late, with an error about `CUDA_HOME`.
    """
    name = original.__name__
    if name == "load_inline":
        needs_cuda = args[2] if len(args) > 2 else kwargs.get("cuda_sources")
    else:
        sources = args[1] if len(args) > 1 else kwargs.get("sources", ())
        sources = [sources] if isinstance(sources, str) else sources
        needs_cuda = name == "CUDAExtension" or any(str(each).endswith((".cu", ".cuh")) for each in sources)
    if target() and (needs_cuda or kwargs.get("with_cuda")):
        raise Untranslatable(f"torch.utils.cpp_extension.{name}", _NO_EXTENSIONS)
    return original(*args, **kwargs)


@patch("torch.cuda:_lazy_init")
def refuse_the_rest(original: Function, /) -> Any:
    """Name the call that has reached CUDA itself.

    Why: torch's "not compiled with CUDA enabled" would suggest that the feature is off.
    """
    if not target():
        return original()
    package = os.path.dirname(sys.modules["torch"].__file__ or "")
    frames = [each for each in traceback.extract_stack() if not each.filename.startswith(package + os.sep)]
    # The file names of patches lead through that folder; see engine/warning_frames.py.
    caller = next((each for each in reversed(frames) if "importlib_bootstrap" not in each.filename), frames[-1])
    call = f"`{caller.line}`" if caller.line else "a call"
    advice = "it needs CUDA itself; name the device as a tensor's, such as x.device, or guard the call"
    raise Untranslatable(f"{call} ({caller.filename}:{caller.lineno})", advice)


@patch("sys:excepthook")
def advise_on_failure(show: Function, kind: Any, error: Any, trace: Any, /) -> Any:
    """Say what to do when a program dies of a missing float64 kernel, or of CUDA named in native code.

    Why: such errors come from operators and imports, which are not wrapped.
    """
    result = show(kind, error, trace)
    if stand_in_for(error):  # it gets better advice
        return result
    of_devices = [item for accelerator in ACCELERATORS for item in accelerator.advice.items()]
    for pattern, advice in (*of_devices, *_ADVICE.items()):
        if re.search(pattern, str(error)):
            log.warning(advice)
    return result
