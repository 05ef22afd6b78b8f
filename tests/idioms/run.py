"""Run idioms, each in a fork so that neither its state nor its crash reaches the next: run.py REPORT MODULE.NAME..."""

import contextlib
import gc
import json
import os
import signal
import sys
import tempfile
import traceback
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import torch._dynamo  # noqa: F401  (optimizers import it, which would take seconds in every fork)

if "AUTOPATCH" not in os.environ and find_spec("torch_npu"):
    import_module("torch_npu")  # as a program that is written for the NPU does

SECONDS = 240


def attempt(idiom):
    kernels = contextlib.nullcontext() if "torch_npu" not in sys.modules else import_module("cpu_kernels").CpuKernels()
    try:
        with kernels:
            idiom()
    except BaseException as error:
        verdict = "refused" if str(error).startswith("autopatch cannot run") else "wrong"
        return verdict, type(error).__name__, traceback.format_exc(limit=-4)
    return "right", "", ""


def in_a_fork(idiom):
    with tempfile.TemporaryDirectory() as folder:
        outcome = Path(folder, "outcome.json")
        if not (child := os.fork()):
            try:
                os.chdir(folder)
                signal.alarm(SECONDS)
                outcome.write_text(json.dumps(attempt(idiom)))
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return (
            json.loads(outcome.read_text()) if outcome.exists() else ("wrong", "crash", f"ended with status {status}")
        )


def main(report, *names):
    idioms = {name: getattr(import_module(name.partition(".")[0]), name.partition(".")[2]) for name in names}
    gc.freeze()  # or each fork's first collection would copy the whole heap
    Path(report).write_text(json.dumps({name: in_a_fork(idiom) for name, idiom in idioms.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
