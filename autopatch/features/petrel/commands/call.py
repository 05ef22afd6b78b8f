"""One command in the runner: its words, its messages, and the way to the real program."""

import contextlib
import ctypes
import errno
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import IO

from autopatch.engine.wrapper import unpatched
from autopatch.features.petrel.commands import programs
from autopatch.features.petrel.commands.stage import Stage

_FORWARDED = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_PR_SET_PDEATHSIG = 1
_CHUNK = 2**20
_PAUSE_SECONDS = 0.05
_OF_ONE_FILE = (
    *(errno.EACCES, errno.EBUSY, errno.EEXIST, errno.EILSEQ, errno.EINVAL, errno.EISDIR, errno.ELOOP),
    *(errno.ENAMETOOLONG, errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY, errno.ENOTSUP, errno.EPERM),
)


class Unreachable(Exception):
    """The next operand would fail too, and after as long a wait."""


class _RealProgram(subprocess.Popen[bytes]):
    """Its arguments must not be looked at again, or it would get a runner too."""

    __init__ = unpatched(subprocess.Popen.__init__)


class Call:
    def __init__(self, words: list[str], environment: dict[str, str]) -> None:
        self.words = words
        self.name = programs.name_of(words[0])
        self.stage = Stage()
        self.status = 0
        self.environment = environment

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    def complain(self, message: str) -> None:
        self.status = 1
        sys.stderr.write(f"{self.name}: {message}\n")

    @contextlib.contextmanager
    def trying(self, action: str) -> Iterator[None]:
        """As coreutils do, report a failure and go on to the next operand."""
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as cause:
            self.complain(f"{action}: {cause.strerror or cause}")
            if cause.errno not in _OF_ONE_FILE and not isinstance(cause, shutil.SameFileError):
                raise Unreachable from None

    def delegate(self, arguments: list[str]) -> None:
        """Leave local operands to the real program."""
        self.status = self.run(arguments) or self.status

    def run(self, arguments: list[str], *, cwd: str | None = None, prints_names: bool = True) -> int:
        """The real program. In its messages, and in its output if that may hold names, copies get their own names."""
        words = [os.path.abspath(self.words[0]) if cwd and "/" in self.words[0] else self.words[0], *arguments]
        if not self.stage.spellings:
            return self.spawn(words, cwd=cwd)
        if _is_same_file(1, 2):  # one pipe keeps the order
            return self.spawn(words, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return self.spawn(words, cwd=cwd, stdout=subprocess.PIPE if prints_names else None, stderr=subprocess.PIPE)

    def spawn(
        self, words: list[str], *, cwd: str | None = None, stdout: int | None = None, stderr: int | None = None
    ) -> int:
        try:
            child = _RealProgram(
                words,
                cwd=cwd,
                env=self.environment,
                stdout=stdout,
                stderr=stderr,
                close_fds=False,
                preexec_fn=dying_with_the_runner(),
            )
        except (FileNotFoundError, PermissionError) as cause:
            is_missing = isinstance(cause, FileNotFoundError)
            self.complain("not found" if is_missing else str(cause.strerror))
            return 127 if is_missing else 126
        pipes = [(pipe, target) for pipe, target in ((child.stdout, 1), (child.stderr, 2)) if pipe]
        relays = [threading.Thread(target=self._relay, args=each) for each in pipes]
        for relay in relays:
            relay.start()
        status = wait(child)
        for relay in relays:
            relay.join()
        return status

    def _relay(self, pipe: IO[bytes], target: int) -> None:
        """If the reader goes, closing the pipe tells the program so."""
        with pipe, contextlib.suppress(OSError), open(target, "wb", closefd=False) as output:
            while data := os.read(pipe.fileno(), _CHUNK):
                while self.stage.may_end_in_a_name(data) and select.select([pipe], [], [], _PAUSE_SECONDS)[0]:
                    if not (more := os.read(pipe.fileno(), _CHUNK)):
                        break
                    data += more
                output.write(self.stage.with_own_names(data))
                output.flush()


def wait(child: subprocess.Popen[bytes]) -> int:
    """Meanwhile, signals are the child's to handle."""
    handled = [number for number in _FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: child.send_signal(number)) for number in handled}
    try:
        return child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_same_file(one: int, other: int) -> bool:
    with contextlib.suppress(OSError):
        return os.path.sameopenfile(one, other)
    return False


def dying_with_the_runner() -> Callable[[], object] | None:
    """SIGKILL, as from `Popen.kill` or a timeout, cannot be passed on."""
    prctl = getattr(ctypes.CDLL(None), "prctl", None)
    return (lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)) if prctl else None
