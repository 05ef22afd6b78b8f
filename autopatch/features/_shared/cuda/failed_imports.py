"""Recognise the failed imports that a stand-in would mend. Nothing here imports torch."""

import re
import traceback

from autopatch.features._shared import COVERED

CUDA_LIBRARY = r"lib(cuda|cublas|c10_cuda|torch_cuda)"
# The native modules that hold a package's kernels, inside it or beside it.
KERNEL_MODULES = {"apex": ("amp_C",), "flash_attn": ("flash_attn_2_cuda", "flash_attn_cuda"), "xformers": ("_C",)}
_IN_REMOTE_CODE = r"packages that were not found in your environment: ([\w, ]+)"  # transformers' and diffusers' check


def is_build_mismatch(package: str, error: BaseException) -> bool:
    """Whether a package's import died because it was built for a CUDA or a torch that is not here."""
    lacks_kernels = isinstance(error, ModuleNotFoundError) and error.name in KERNEL_MODULES.get(package, ())
    return lacks_kernels or bool(re.search(f"{CUDA_LIBRARY}|undefined symbol", str(error)))


def stand_in_for(error: BaseException | None) -> str | None:
    """The package with a stand-in whose import raised this error, or one that was raised again as this."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, ImportError | OSError) and (covered := COVERED.intersection(_culprits(error))):
            return min(covered)
        error = error.__cause__ or (error.__context__ if isinstance(error, ImportError) else None)
    return None


def _culprits(error: ImportError | OSError) -> list[str]:
    named = str(getattr(error, "name", None)).replace("-", "_")  # importlib.metadata gives a distribution's name
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_name == "<module>"]
    importing = [named, *(str(frame.f_globals.get("__name__")) for frame in frames)]
    # An installed triton is never replaced.
    culprits = [each for each in importing if each != "triton" and is_build_mismatch(each, error)]
    if isinstance(error, ModuleNotFoundError):
        culprits.append(named)
    if listed := re.search(_IN_REMOTE_CODE, str(error)):
        culprits += listed[1].split(", ")
    return culprits
