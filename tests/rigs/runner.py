"""The front door: Python in a subprocess, with `AUTOPATCH` set and no way to a real service inherited."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from tests.rigs.cases import Case
from tests.rigs.warm import HOST, run_warm

_INHERITED = ("PATH", "LANG", "LC_ALL", "TMPDIR")
_SITE = Path(__file__).with_name("quick_imports")


def messages(done):
    """The lines that autopatch wrote on a finished process's stderr."""
    return [line for line in done.stderr.splitlines() if line.startswith("autopatch")]


def wait_until(condition, pause=0.1):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


class Runner:
    """`cwd` starts empty, so a test can see what a program left there. `env` applies to every run.

    `quick_imports` saves a quarter of the time of each new interpreter that imports torch, such as a spawned rank. It
    changes the garbage collector, so it is not for tests of finalizers, signals or freed memory.
    """

    known_warning = ""  # words of one that every program may give, and that is taken out of its stderr

    def __init__(self, folder, quick_imports=False):
        self._quick_imports = quick_imports
        self.folder = Path(folder)
        self.cwd, self.home, self.cache = (self.folder / name for name in ("cwd", "home", "cache"))
        for each in (self.cwd, self.home):
            each.mkdir(parents=True)
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "HOME": str(self.home),
            "AUTOPATCH_CACHE_DIR": str(self.cache),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": "http://127.0.0.1:9",  # nothing listens here; the `bucket` fixture replaces it
            "HF_HUB_OFFLINE": "1",
            "HF_DATASETS_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "OPENVINO_TELEMETRY_OPTOUT": "1",
            "ORT_DISABLE_TELEMETRY": "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
            "PYTHONUTF8": "1",
        }
        self._scripts = 0

    def environment(self, features, env):
        variables = self.env | {"AUTOPATCH": features} | (env or {})
        if self._quick_imports:
            variables["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, [variables.get("PYTHONPATH"), _SITE])))
        return {name: str(value) for name, value in variables.items() if value is not None}

    def _saved(self, program):
        if not isinstance(program, str):
            return program
        self._scripts += 1
        script = self.folder / f"script_{self._scripts}.py"
        script.write_text(textwrap.dedent(program), encoding="utf-8")
        return script

    def start(self, program, *args, features=None, env=None, python=sys.executable, **popen_options):
        """`program` is source code, a script's Path, a Case, or a list of interpreter arguments.

        None in `env` unsets.
        """
        if isinstance(program, Case):
            program = [HOST, "run", program.file, program.function]
        arguments = program if isinstance(program, list) else [self._saved(program)]
        options = {"cwd": self.cwd, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | popen_options
        return subprocess.Popen(
            [str(each) for each in (python, *arguments, *args)],
            env=self.environment(features, env),
            **options,
        )

    def __call__(self, program, *args, features=None, env=None, check=True, timeout=400, warm=None, **options):
        """Run to the end. Unless `check` is false, the exit status must be 0.

        A Case is `warm` unless there are `options` for `start`, which need a new interpreter. If warm, the one option
        is `preload`.
        """
        if warm is None:
            warm = isinstance(program, Case) and options.keys() <= {"preload"}
        if warm:
            case = program if isinstance(program, Case) else Case(self._saved(program), "")
            environment = self.environment(features, env)
            result = run_warm(case.file, case.function, args, environment, self.cwd, timeout, **options)
        else:
            result = self._run_cold(program, *args, features=features, env=env, timeout=timeout, **options)
        if self.known_warning and result.stderr:
            result.stderr = re.sub(f"autopatch: warning: .*{self.known_warning}.*\n", "", result.stderr)
        assert not check or result.returncode == 0, f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}"
        return result

    def _run_cold(self, program, *args, timeout, **options):
        with self.start(program, *args, start_new_session=True, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # with its children, which may be what hangs
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class WarmRunner(Runner):
    """Runs every program warm that can be, with the same modules imported beforehand."""

    def __init__(self, folder, preload, quick_imports=False):
        super().__init__(folder, quick_imports)
        self._preload = preload

    def __call__(self, program, *args, warm=True, **options):
        if warm and not isinstance(program, list) and "python" not in options:
            return super().__call__(program, *args, warm=True, preload=self._preload, **options)
        return super().__call__(program, *args, warm=False, **options)
