"""The parent's part: turn a command into one that starts the runner, and give that what it needs."""

import contextlib
import json
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import autopatch
from autopatch.base import log, settings, workspace
from autopatch.base.originals import fcntl, os, shutil
from autopatch.base.scratch import nameless_file
from autopatch.engine.patch import Function
from autopatch.features.petrel.commands import open_files, programs, shell
from autopatch.features.petrel.commands.syntax import TooRich
from autopatch.storage import writes
from autopatch.storage.location import locate_bucket, mounts

_START = os.path.join(os.path.dirname(__file__), "start.py")
_FIRST_DESCRIPTOR = 100  # above those that a shell line names, and those that a shell keeps for itself
_DEFAULT_SHELL = "/bin/sh"


class _Runner:
    """Its settings hold keys, so they travel in a nameless file, and neither in arguments nor in the environment."""

    def __init__(self, named: list[str], shell_path: str = "") -> None:
        _send_open_files(named)
        file = nameless_file(json.dumps(_settings(named, shell_path)).encode())
        try:
            self.descriptor = fcntl.fcntl(file, fcntl.F_DUPFD, _FIRST_DESCRIPTOR)
        finally:
            os.close(file)
        # Isolated, because the caller's environment and working directory are meant for the program.
        self.words = [sys.executable, "-I", "-S", "-X", "utf8", _START, str(self.descriptor)]

    def close(self) -> None:
        os.close(self.descriptor)


def _settings(named: list[str], shell_path: str) -> dict[str, Any]:
    """A location is to mean to the runner what it means here, whatever its environment and working directory."""
    environment = {name: value for name, value in os.environ.items() if name != "AUTOPATCH_PETREL_MAP"}
    environment["AUTOPATCH_CACHE_DIR"] = os.path.dirname(os.path.dirname(workspace.folder("scratch")))
    if conf := settings.path("AUTOPATCH_PETREL_CONF"):
        environment["AUTOPATCH_PETREL_CONF"] = os.path.abspath(conf)
    fixed = [
        each._replace(folders=(*each.folders, os.path.abspath(each.relative)), relative=None) if each.relative else each
        for each in mounts
    ]
    path = [os.path.dirname(autopatch.__path__[0]), *(each for each in sys.path if type(each) is str)]
    return {
        "environment": environment,
        "mounts": fixed,
        "open_files": open_files.for_a_runner(named),
        "path": list(filter(os.path.isabs, path)),
        "shell": shell_path,
        "start_folder": workspace.start_folder,
    }


def system(original: Function, command: Any) -> Any:
    with _line(os.fsdecode(command), _DEFAULT_SHELL, "", os.environ) as (line, runner):
        return original(line if runner else command)


def popen(original: Function, process: Any, args: Any, words: list[str], options: dict[str, Any]) -> None:
    """`words` are `args` as text, and `options` are Popen's other arguments."""
    with _command(words, options) as (new, runner):
        if not runner:
            original(process, args, **options)
            return
        if options.get("close_fds", True) or options.get("pass_fds"):
            options["pass_fds"] = (*options.get("pass_fds", ()), runner.descriptor)
        if new[0] == sys.executable:
            options["executable"] = None
        original(process, new, **options)
    process.args = args  # for the caller's messages


def _command(
    words: list[str], options: dict[str, Any]
) -> contextlib.AbstractContextManager[tuple[list[str], _Runner | None]]:
    cwd, executable = (os.fsdecode(options.get(name) or "") for name in ("cwd", "executable"))
    given = os.environ if options.get("env") is None else options["env"]
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
    if options.get("shell"):
        return _with_line(words, 0, executable or _DEFAULT_SHELL, cwd, variables)
    words = [executable or words[0], *words[1:]]
    if index := programs.line_at(words):
        variables |= {str(number): each for number, each in enumerate(words[index + 1 :])}
        variables |= dict.fromkeys("@*", " ".join(words[index + 2 :]))
        return _with_line(words, index, words[0], cwd, variables)
    return _with_program(words, cwd, variables)


@contextlib.contextmanager
def _with_program(words: list[str], cwd: str, variables: dict[str, str]) -> Iterator[tuple[list[str], _Runner | None]]:
    at = programs.find(words)
    program = os.path.join(cwd, words[0]) if "/" in words[0] else words[0]
    is_installed = shutil.which(program, path=os.pathsep.join(os.get_exec_path(variables)))  # or Popen is to raise
    if (construct := programs.out_of_reach(words)) and (paths := shell.mentioned_paths(" ".join(words), cwd, {})):
        log.warning(shell.unserved(construct, paths[0]))
    if at is None or not is_installed or not shell.may_use_a_bucket(words[at:], cwd, variables):
        yield words, None
        return
    named = [path for word in words[at + 1 :] for path in shell.remote_paths(word, cwd)]
    if programs.line_at(words[at:]):
        named = shell.mentioned_paths(" ".join(words), cwd, variables)
    with contextlib.closing(_Runner(named)) as runner:
        yield [*runner.words, "--", *words], runner


@contextlib.contextmanager
def _with_line(
    words: list[str], index: int, shell_path: str, cwd: str, variables: Mapping[str, str]
) -> Iterator[tuple[list[str], _Runner | None]]:
    with _line(words[index], shell_path, cwd, variables) as (line, runner):
        yield [*words[:index], line, *words[index + 1 :]], runner


@contextlib.contextmanager
def _line(text: str, shell_path: str, cwd: str, variables: Mapping[str, str]) -> Iterator[tuple[str, _Runner | None]]:
    is_bash = os.path.basename(os.path.realpath(shell_path)) == "bash"
    try:
        line = shell.Line(text, is_bash, cwd, variables)
        is_needed = line.rewritten("runner") != text
        for warning in line.warnings:
            log.warning(warning)
    except TooRich as construct:
        if paths := shell.mentioned_paths(text, cwd, variables):
            log.warning(f"{shell.unserved(str(construct), paths[0])}; split it into simpler commands")
        is_needed = False
    if not is_needed:
        yield text, None
        return
    with contextlib.closing(_Runner(line.named, shell_path)) as runner:
        yield shell.Line(text, is_bash, cwd, variables).rewritten(shlex.join(runner.words)), runner


def _send_open_files(paths: list[str]) -> None:
    """The runner sees only the bucket. Of a folder's open files it gets the flushed ones, and no half checkpoint."""
    if not writes.has_drafts():
        return
    for path in paths:
        if not (location := locate_bucket(path)) or not location.bucket:
            continue
        with contextlib.suppress(OSError):  # the runner will meet the same failure, and so will the file's `close`
            fixed = re.split(r"[*?\[%]", location.key)[0]
            folder = location if fixed == location.key else location.at(fixed).parent
            for draft in writes.drafts.at(location):
                draft.send()
            for draft in writes.drafts.inside(folder):
                if draft.spool.state.log or draft.spool.flushed_size() == draft.spool.stamp().size:
                    draft.send()
