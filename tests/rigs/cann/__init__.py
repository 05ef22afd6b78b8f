"""The real torch_npu wheel, and stand-in CANN libraries on which it imports, allocates, copies, saves and loads.

Both are made once, under `.tools/`. Neither enters the virtual environment, where torch_npu would break `import torch`.
"""

import fcntl
import hashlib
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

_RUNTIME = Path(__file__).with_name("runtime.c")
_TOOLS = Path(__file__).resolve().parents[3] / ".tools"
_VERSION = version("torch").partition("+")[0]  # torch_npu is numbered after the torch that it is for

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
    """The environment of a machine on which torch_npu works and sees that many devices."""
    recipe = hashlib.sha256(_RUNTIME.read_bytes() + Path(__file__).read_bytes()).hexdigest()[:8]
    wheel = _wheel()
    libraries = _made_once(f"cann-{_VERSION}-{recipe}", lambda folder: _build(wheel / "torch_npu", folder))
    return {"PYTHONPATH": wheel, "LD_LIBRARY_PATH": libraries, "STUB_DEVICES": devices, "TASK_QUEUE_ENABLE": 0}


def _wheel():
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"torch-npu=={_VERSION}", "--target"]
    return _made_once(f"torch-npu-{_VERSION}-{sys.implementation.cache_tag}", lambda folder: _call(*install, folder))


def _made_once(name, make):
    folder, draft = _TOOLS / name, _TOOLS / f"{name}.draft"
    _TOOLS.mkdir(exist_ok=True)
    with open(_TOOLS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest runs several workers
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def _build(package, folder):
    main = package / "lib" / "libtorch_npu.so"
    binaries = [main, main.with_name("libnpu_profiler.so"), main.with_name("libtensorpipe.so"), *package.glob("_C*.so")]
    names = set(_LINKED.findall(_call("nm", "--dynamic", "--undefined-only", *binaries)))
    names |= {name.decode() for name in _LOOKED_UP.findall(main.read_bytes())}
    succeed, empty = folder / "succeed.c", folder / "empty.c"
    succeed.write_text("".join(f"__attribute__((weak)) long {name}() {{ return 0; }}\n" for name in sorted(names)))
    empty.touch()
    for library in ("ascendcl", "acl_op_compiler"):
        _call("cc", "-shared", "-fPIC", succeed, _RUNTIME, "-o", folder / f"lib{library}.so")
    for library in ("hccl", "acl_tdt_channel", "ge_runner", "graph", "opapi"):
        _call("cc", "-shared", "-fPIC", empty, "-o", folder / f"lib{library}.so")


def _call(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout
