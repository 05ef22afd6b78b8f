"""The real torch_npu wheel, and stand-in CANN libraries on which it imports, allocates, copies, saves, loads and
runs collectives.

Both are made once, under `.tools/`. Neither enters the virtual environment, where torch_npu would break `import torch`.
"""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.rigs.tools import TORCH_VERSION, call, digest, install_into, made_once

# The torch_npu for each torch. That for 2.14 crashes beside conda-forge's torch, also without autopatch.
WHEELS = {"2.1.0": "2.1.0.post17", "2.7.1": "2.7.1.post4", "2.10.0": "2.10.0.post7", "2.13.0": "2.13.0"}
CPU_KERNELS = Path(__file__).resolve().with_name("site")
_RUNTIME, _HCCL = (Path(__file__).with_name(name) for name in ("runtime.c", "hccl.c"))

_LINKED = re.compile(r" U ((?:acl|rt|Msprof|Hccl)\w*)")
# torch_npu finds these with dlsym, and cannot start without them.
_LOOKED_UP = re.compile(
    rb"\0((?:aclrt(?:CreateStream|CreateEvent|Synchronize|SetStream|SetOp|SetDevice|DestroyStream|Ctx|SetSys|QueryEvent"
    rb"|StreamQuery|Peek|GetLast)|acl[SG]etCompileopt|aclmdlRICapture)[A-Za-z0-9]*)(?=\0)"
)


def without_cann():
    """The environment of a machine that has torch_npu and nothing else of Ascend."""
    return {"PYTHONPATH": _wheel()}


def with_cann(devices):
    """The environment of a machine on which torch_npu works and sees that many devices.

    It has no kernels: to compute, a program enters `cpu_kernels.CpuKernels()`, with `CPU_KERNELS` on its path.
    """
    name = f"cann-{TORCH_VERSION}-{digest(_RUNTIME, _HCCL, __file__)}"
    wheel = _wheel()
    libraries = made_once(name, lambda folder: _build(wheel / "torch_npu", folder))
    toolkit = {"LD_LIBRARY_PATH": libraries, "ASCEND_HOME_PATH": libraries, "ASCEND_OPP_PATH": libraries / "opp"}
    return toolkit | {"PYTHONPATH": wheel, "STUB_DEVICES": devices, "TASK_QUEUE_ENABLE": 0}


def with_cpu_kernels(devices):
    """The same, with `cpu_kernels` on the path."""
    machine = with_cann(devices)
    return machine | {"PYTHONPATH": f"{machine['PYTHONPATH']}{os.pathsep}{CPU_KERNELS}"}


def _wheel():
    if TORCH_VERSION not in WHEELS:
        pytest.skip(f"is for torch=={' or '.join(WHEELS)}, beside which a torch_npu loads")
    name = f"torch-npu-{WHEELS[TORCH_VERSION]}-{sys.implementation.cache_tag}"
    return made_once(name, lambda folder: install_into(folder, f"torch-npu=={WHEELS[TORCH_VERSION]}"))


def _build(package, folder):
    main = package / "lib" / "libtorch_npu.so"
    binaries = [main, main.with_name("libnpu_profiler.so"), main.with_name("libtensorpipe.so"), *package.glob("_C*.so")]
    names = set(_LINKED.findall(call("nm", "--dynamic", "--undefined-only", *binaries)))
    names |= {name.decode() for name in _LOOKED_UP.findall(main.read_bytes())}
    for part in ("compiler", "opp", "runtime"):  # torch_npu checks that they are there
        (folder / part).mkdir()
    succeed, empty = folder / "succeed.c", folder / "empty.c"
    succeed.write_text("".join(f"__attribute__((weak)) long {name}() {{ return 0; }}\n" for name in sorted(names)))
    empty.touch()
    for library in ("ascendcl", "acl_op_compiler", "ascend_hal"):
        call("cc", "-shared", "-fPIC", succeed, _RUNTIME, "-o", folder / f"lib{library}.so")
    call("cc", "-shared", "-fPIC", "-Wl,-Bsymbolic", _HCCL, "-o", folder / "libhccl.so")
    for library in ("acl_tdt_channel", "ge_runner", "graph", "opapi"):
        call("cc", "-shared", "-fPIC", empty, "-o", folder / f"lib{library}.so")
