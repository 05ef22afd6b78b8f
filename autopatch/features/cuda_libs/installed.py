"""Judge a module that Python finds under a stand-in's name, without importing it."""

import ctypes
import json
import mmap
import os
import re
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from autopatch.features._shared import COVERED
from autopatch.features._shared.cuda.failed_imports import CUDA_LIBRARY, KERNEL_MODULES

# The names under which pip knows each package.
DISTRIBUTIONS = {name: (name,) for name in COVERED} | {"pynvml": ("nvidia_ml_py", "nvidia_ml_py3", "pynvml")}


def is_mere_folder(spec: ModuleSpec) -> bool:
    """Whether it is an empty folder or a project's clone. Python takes one for a package only if it finds no other."""
    if spec.origin is not None:
        return False
    folders = map(Path, spec.submodule_search_locations or ())
    return all((each / "setup.py").exists() or not any(each.rglob("*.py")) for each in folders)


def is_installed(spec: ModuleSpec) -> bool:
    """False for a repository's own module, which no distribution of that name accounts for."""
    if not spec.origin:
        return False
    if _is_native(spec):
        return True
    parent = Path(spec.origin).resolve().parents[1 if spec.submodule_search_locations else 0]
    found = (each for name in DISTRIBUTIONS[spec.name] for each in distributions(name=name))
    return any(parent == _source_folder(each) for each in found)


def _source_folder(distribution: Distribution) -> Path:
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    is_editable = origin.get("dir_info", {}).get("editable")
    return Path(unquote(urlsplit(origin["url"]).path) if is_editable else str(distribution.locate_file(""))).resolve()


def why_useless(spec: ModuleSpec) -> str | None:
    """Why an installed package could do nothing here, even if it were to import."""
    if spec.name == "pynvml":
        return None if has_gpu() else "there is no NVIDIA driver"
    if any(map(_links_to_cuda, _kernel_files(spec))) and not has_gpu():
        return "its kernels need an NVIDIA GPU"
    return None


@cache
def has_gpu() -> bool:
    """Asks the driver, since torch may not have been imported. NVML neither starts CUDA nor spoils a later fork."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return os.path.exists("/dev/nvmap")  # a Jetson has a GPU and may lack NVML
    if nvml.nvmlInit_v2():
        return False
    nvml.nvmlShutdown()
    return True


def _is_native(spec: ModuleSpec) -> bool:
    return str(spec.origin).endswith(tuple(EXTENSION_SUFFIXES))


def _kernel_files(spec: ModuleSpec) -> list[str]:
    folders = list(spec.submodule_search_locations or ())
    folders += map(os.path.dirname, folders.copy())
    modules = [spec, *(PathFinder.find_spec(name, folders) for name in KERNEL_MODULES.get(spec.name, ()))]
    return [str(each.origin) for each in modules if each and _is_native(each)]


def _links_to_cuda(path: str) -> bool:
    """A build for ROCm or for Ascend has the same files, and names other libraries in them."""
    if not os.path.getsize(path):
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(re.search(CUDA_LIBRARY.encode(), content))
