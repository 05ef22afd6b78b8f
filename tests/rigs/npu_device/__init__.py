"""Two simulated devices named `npu` for stock torch: host memory, the CPU's kernels, and streams that never lag.

Like hardware they have their own generators and autocast, and refuse to mix devices. They have no LSTM and no HCCL.
torch loads them as it loads torch_npu, but under another name: DeepSpeed picks the NPU if `torch_npu` can be imported.
"""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.rigs.tools import TORCH_VERSION, call, digest, made_once
from tests.rigs.versions import has

TORCH = "torch==2.13.*"  # whose C++ interfaces it implements
_HERE = Path(__file__).resolve().parent
_SOURCE = _HERE / "device.cpp"


def with_simulated_npu():
    """The environment of a machine on which `import torch` brings `torch.npu`."""
    if not has(TORCH):
        pytest.skip(f"is for {TORCH}")
    built = made_once(f"npu-device-{TORCH_VERSION}-{digest(_SOURCE, __file__)}", _build)
    return {"PYTHONPATH": os.pathsep.join([str(_HERE / "site"), str(built)])}


def _build(folder):
    torch = Path(find_spec("torch").origin).parent
    link = [f"-L{torch}/lib", "-lc10", "-ltorch_cpu", f"-Wl,-rpath,{torch}/lib"]
    call("c++", "-std=c++20", "-shared", "-fPIC", f"-I{torch}/include", _SOURCE, "-o", folder / "_simulated.so", *link)
    distribution = folder / "simulated_npu-1.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: simulated-npu\nVersion: 1\n")
    (distribution / "entry_points.txt").write_text("[torch.backends]\nsimulated_npu = simulated_npu:load\n")
