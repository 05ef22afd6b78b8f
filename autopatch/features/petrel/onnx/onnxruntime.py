import contextlib
import weakref
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.onnx.model_files import local_model
from autopatch.storage.location import locate


@patch("onnxruntime.capi.onnxruntime_inference_collection:InferenceSession.__init__")
def inference_session(init: Function, /, self: Any, path_or_bytes: Any, *args: Any, **kwargs: Any) -> None:
    """Let `onnxruntime.InferenceSession` take a remote model and its external data.

    Why: it opens them in native code, and again when the providers are changed.
    """
    if isinstance(path_or_bytes, bytes) or not locate(path_or_bytes):
        init(self, path_or_bytes, *args, **kwargs)
        return
    with contextlib.ExitStack() as stack:
        init(self, stack.enter_context(local_model(path_or_bytes)), *args, **kwargs)
        weakref.finalize(self, stack.pop_all().close)
