"""The child that stands in for a helper program. Its arguments are one of these:

[OPERATOR FILE]... -- [WORD]...    a command, after its redirections
cd FOLDER REST                     the rest of a shell line, which is to run in a bucket
"""

import contextlib
import getopt
import glob
import os
import pkgutil
import re
import signal
import subprocess
import sys
from typing import Any, NoReturn

import autopatch
from autopatch.base import shutdown, workspace
from autopatch.features.petrel.commands import open_files, programs, redirections
from autopatch.features.petrel.commands.call import Call, Unreachable, dying_with_the_runner, wait
from autopatch.features.petrel.commands.shell import PATTERN, remote_paths
from autopatch.storage.cache import opening
from autopatch.storage.location import Mount, mounts, note_working_directory

# For these, 1 is an answer or a warning, and what they have written is whole.
_FAIL_FROM_2 = ("cmp", "diff", "egrep", "fgrep", "grep", "tar", "unzip")
_BUILT_IN = (":", "command", "echo", "exit", "printf", "pwd", "times", "type", "ulimit", "wait")


def main(arguments: list[str], settings: dict[str, Any], environment: dict[str, str]) -> NoReturn:
    autopatch.enable("petrel")
    opening.must_ask.set(True)  # many of these programs edit or delete what they have read
    mounts[:] = [Mount(name, tuple(folders), *rest) for name, folders, *rest in settings["mounts"]]
    workspace.start_folder = settings["start_folder"]
    open_files.remote, open_files.local = settings["open_files"]
    note_working_directory()
    shell = settings["shell"]
    try:
        if arguments[0] == "cd":
            _end_as(_run_in(*arguments[1:3], shell=shell, environment=environment))
        split = 2 * arguments[::2].index("--")
        words = arguments[split + 1 :]
        _end_as(_run(arguments[:split], words, shell, environment))
    except KeyboardInterrupt:
        _end_as(-signal.SIGINT)
    except BrokenPipeError:
        _end_as(-signal.SIGPIPE)


def _run(redirected: list[str], words: list[str], shell: str, environment: dict[str, str]) -> int:
    call = Call(words or [":"], environment)
    try:
        if shell:
            call.words = [match for word in call.words for match in _expand(word)]
        with call.stage:
            with redirections.made(redirected, call.stage):
                status = _serve(call, shell)
            call.stage.upload(is_whole=status == 0 or (status == 1 and call.name in _FAIL_FROM_2))
            return status
    except redirections.Refused as cause:
        print(f"{shell}: {cause}", file=sys.stderr)
        return 2
    except Unreachable:
        pass  # it has been reported
    except getopt.GetoptError as cause:
        call.complain(f"{cause}; autopatch does not serve it on a location")
    except BrokenPipeError:
        raise
    except OSError as cause:
        call.complain(str(cause))
    return 2 if call.name in (*_FAIL_FROM_2, "ls", "test", "[") else 1


def _expand(word: str) -> list[str]:
    if not word.startswith(PATTERN):
        return [word]
    pattern = word.removeprefix(PATTERN)
    return sorted(glob.glob(pattern)) or [re.sub(r"\[([*?\[])\]", r"\1", pattern)]


def _serve(call: Call, shell: str) -> int:
    at = programs.find(call.words)
    if at == 0 and call.name in programs.SHELLS:
        return _run_shell(call.words, None, call.environment)
    if at == 0:
        try:
            return int(pkgutil.resolve_name(f"{__package__}.{programs.PROGRAMS[call.name]}")(call))
        except getopt.GetoptError:
            if any(remote_paths(word, "") for word in call.arguments if word.startswith("--") or word[:1] != "-"):
                raise
            return call.run(call.arguments)  # only its working directory is remote
    if at:  # the launcher starts a runner of its own
        call.words[at:at] = [*sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 2], "--"]
    script = '"$@"' if call.words[0] in _BUILT_IN else 'exec "$@"'  # so that signals reach the program
    return call.spawn([shell, "-c", script, shell, *call.words] if shell else call.words)


def _run_in(folder: str, rest: str, *, shell: str, environment: dict[str, str]) -> int:
    try:
        os.stat(os.path.join(folder, ""))
        line, cwd = f"true {rest}", folder
        environment["OLDPWD"] = os.getcwd()
    except OSError as cause:
        print(f"{shell}: cd: {folder}: {cause.strerror}", file=sys.stderr, flush=True)
        line, cwd = f"(exit 2) {rest}", None
    return _run_shell([shell, "-c", line], cwd, environment)


def _run_shell(words: list[str], cwd: str | None, environment: dict[str, str]) -> int:
    """Its line is looked at here, as any line is in the parent."""
    return wait(subprocess.Popen(words, cwd=cwd, env=environment, close_fds=False, preexec_fn=dying_with_the_runner()))


def _end_as(status: int) -> NoReturn:
    """With the program's own status, or by the signal that ended it."""
    if status < 0:
        shutdown.finish()
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)
