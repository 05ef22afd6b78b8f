"""The real torch_npu wheel, and stand-in CANN libraries on which it imports, allocates, copies, saves and loads.

Both are made once, under `.tools/`. Neither enters the virtual environment, where torch_npu would break `import torch`.
"""

import re
import sys
from pathlib import Path

from tests.rigs.tools import TORCH_VERSION, call, digest, install_into, made_once

CPU_KERNELS = Path(__file__).resolve().with_name("site")
_RUNTIME = Path(__file__).with_name("runtime.c")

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
    name = f"cann-{TORCH_VERSION}-{digest(_RUNTIME, __file__)}"
    wheel = _wheel()
    libraries = made_once(name, lambda folder: _build(wheel / "torch_npu", folder))
    return {"PYTHONPATH": wheel, "LD_LIBRARY_PATH": libraries, "STUB_DEVICES": devices, "TASK_QUEUE_ENABLE": 0}


def _wheel():
    """torch_npu is numbered after the torch that it is for."""
    name = f"torch-npu-{TORCH_VERSION}-{sys.implementation.cache_tag}"
    return made_once(name, lambda folder: install_into(folder, f"torch-npu=={TORCH_VERSION}"))


def _build(package, folder):
    main = package / "lib" / "libtorch_npu.so"
    binaries = [main, main.with_name("libnpu_profiler.so"), main.with_name("libtensorpipe.so"), *package.glob("_C*.so")]
    names = set(_LINKED.findall(call("nm", "--dynamic", "--undefined-only", *binaries)))
    names |= {name.decode() for name in _LOOKED_UP.findall(main.read_bytes())}
    succeed, empty = folder / "succeed.c", folder / "empty.c"
    succeed.write_text("".join(f"__attribute__((weak)) long {name}() {{ return 0; }}\n" for name in sorted(names)))
    empty.touch()
    for library in ("ascendcl", "acl_op_compiler", "ascend_hal"):
        call("cc", "-shared", "-fPIC", succeed, _RUNTIME, "-o", folder / f"lib{library}.so")
    for library in ("hccl", "acl_tdt_channel", "ge_runner", "graph", "opapi"):
        call("cc", "-shared", "-fPIC", empty, "-o", folder / f"lib{library}.so")
