"""`doctor --device`. The checks run in a worker, which is replaced if one of them crashes or hangs it."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any

from autopatch.cli import startup
from autopatch.cli.findings import Finding
from autopatch.devices import ACCELERATORS
from autopatch.engine import catalog

_SECTION = "device"
_IMPORT_SECONDS = 300.0  # torch and torch_npu load slowly from a cold network disk


class _Lost(Exception):
    """The worker crashed or stopped answering."""


class _Worker:
    def __init__(self, features: list[str], folder: str, errors: IO[str]) -> None:
        self._errors = errors
        self._process = subprocess.Popen(
            [sys.executable, *startup.own_flags(), "-m", f"{__name__}.worker", folder, *features],
            env=os.environ | {"AUTOPATCH": "", "AUTOPATCH_STRICT": "0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
        self._answers: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            if line.startswith("["):  # an interpreter's start-up may print too
                self._answers.put(line)
        self._process.wait()
        self._answers.put(None)

    def answer(self, seconds: float) -> Any:
        try:
            line = self._answers.get(timeout=seconds)
        except queue.Empty:
            raise _Lost(f"no answer within {seconds:g} s") from None
        if line is not None:
            return json.loads(line)
        status = self._process.returncode
        cause = signal.strsignal(-status) if status < 0 else f"status {status}"
        self._errors.seek(0)
        last_words = self._errors.read().strip().splitlines()[-1:]
        raise _Lost(": ".join([f"Python ended ({cause})", *last_words]))

    def check(self, name: str, seconds: float) -> tuple[str, str]:
        assert self._process.stdin
        self._errors.truncate(0)  # so that a crash is not blamed on an earlier message
        try:
            os.write(self._process.stdin.fileno(), f"{name}\n".encode())
        except BrokenPipeError:
            seconds = _IMPORT_SECONDS  # it has ended, and `answer` says how
        level, detail = self.answer(seconds)
        return level, detail

    def stop(self) -> None:
        self._process.kill()


def self_test(asked: list[str], seconds: float) -> Iterator[Finding]:
    """Unless `cpu` was asked for, the CPU must not pass for an NPU that cannot be reached."""
    selected = catalog.select(asked).features
    features = asked if any(each.name in selected for each in ACCELERATORS) else ["npu"]
    pending: list[str] | None = None
    while pending is None or pending:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("a+", errors="replace") as errors:
            worker, name = _Worker(features, folder, errors), None
            try:
                level, detail, names = worker.answer(max(seconds, _IMPORT_SECONDS))
                if pending is None or level == "problem":
                    yield Finding(_SECTION, "target", level, detail)
                    pending = names
                while pending:
                    name = pending.pop(0)
                    yield Finding(_SECTION, name, *worker.check(name, seconds))
            except _Lost as lost:
                yield Finding(_SECTION, name or "target", "problem", str(lost))
                if name is None:
                    return
            finally:
                worker.stop()
