"""Runs a program in a fork of a kept interpreter that has done its imports, which are most of a small program's cost.

The interpreter starts through the real .pth file, with the test's variables, and imports the libraries that the program
imports before it does anything else. Programs with the same libraries and variables share it. What it prints meanwhile
is put before each program's own output.

Start cold to test start-up, the order of imports, or a library that reads `HOME` as it is imported.
"""

import ast
import atexit
import concurrent.futures
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

HOST = Path(__file__).with_name("host.py")

# These differ from test to test, and are first read after the imports. Each fork gets its own.
_PER_TEST = ("HOME", "TMPDIR", "ROOT", "AUTOPATCH_CACHE_DIR", "AWS_ENDPOINT_URL")
_KEPT = 4  # one that holds torch takes 300 MB or more
_this_thread = threading.local()

# For `preload`: what is otherwise imported only when a program first needs it.
S3_CLIENT = ("botocore.session", "encodings.idna", "platformdirs")
COMPILER = ("torch._dynamo",)  # the optimizers import it too
EXPORTER = (*COMPILER, "torch.onnx._internal.exporter._compat", "onnxscript.function_libs.torch_lib.ops", "onnxruntime")


def leading_imports(file):
    """The imports of libraries that precede all other work. A module beside the program may read its arguments."""
    found = []
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import):
            found += [(alias.name, f"import {alias.name}") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found.append((node.module, ast.unparse(node)))
        elif not isinstance(getattr(node, "value", None), ast.Constant):
            break
    others = sys.stdlib_module_names | {each.stem for each in file.parent.iterdir()}
    return [statement for module, statement in found if module.partition(".")[0] not in others]


class Interpreter:
    def __init__(self, imports, environment):
        self.folder = Path(tempfile.mkdtemp(prefix="warm-"))
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        atexit.register(self.close)
        own = {"HOME": str(self.folder), "AUTOPATCH_CACHE_DIR": str(self.folder / "cache")}
        logs = self.folder / "stdout", self.folder / "stderr"
        with theirs, logs[0].open("w") as stdout, logs[1].open("w") as stderr:
            self.process = subprocess.Popen(
                [sys.executable, HOST, "serve", str(theirs.fileno()), "\n".join(imports)],
                env=environment | {name: value for name, value in own.items() if name in environment},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno()],
            )
        ready = self.channel.recv(16)
        self.printed = [log.read_text(encoding="utf-8") for log in logs]
        assert ready, "the program's imports failed\n" + "\n".join(self.printed)

    def run(self, arguments, variables, cwd, timeout):
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        socket.send_fds(self.channel, [json.dumps([arguments, variables, str(cwd)]).encode()], writers)
        for each in writers:
            os.close(each)
        pid = int(self.channel.recv(16))
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pending = [*(pool.submit(_read, each) for each in readers), pool.submit(self.channel.recv, 16)]
            try:
                stdout, stderr, status = (each.result(timeout) for each in pending)
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)  # with its children, which may be what hangs
                raise
        return subprocess.CompletedProcess(arguments, int(status), self.printed[0] + stdout, self.printed[1] + stderr)

    def close(self):
        atexit.unregister(self.close)
        self.channel.close()
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)


def _read(descriptor):
    with open(descriptor, encoding="utf-8") as pipe:
        return pipe.read()


def run_warm(file, function, arguments, environment, cwd, timeout, preload=()):
    """`preload` names modules to import before those, in that order: ones that every fork would import lazily."""
    imports = [f"import {module}" for module in preload] + leading_imports(file)
    variables = {name: environment[name] for name in _PER_TEST if name in environment}
    key = tuple(preload), frozenset(imports), frozenset((environment | dict.fromkeys(variables)).items())
    kept = vars(_this_thread).setdefault("interpreters", {})  # the last used comes last
    kept[key] = interpreter = kept.pop(key, None) or Interpreter(imports, environment)
    if len(kept) > _KEPT:
        kept.pop(next(iter(kept))).close()
    return interpreter.run([str(each) for each in (file, function, *arguments)], variables, cwd, timeout)
