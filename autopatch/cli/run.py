"""Run a command with features on, even where autopatch.pth never runs."""

import argparse
import os
import re
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

from autopatch.base import log
from autopatch.cli import startup
from autopatch.engine import catalog

_HOOK_FOLDER = Path(__file__).with_name("hook")
# With -S there is no `sitecustomize`, but Python still imports the module of a warning category named in a filter.
_WARNING_FILTER = "ignore::_autopatch_hook.Start"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "autopatch run FEATURES -- COMMAND [ARGUMENT ...]"
    parser.add_argument("features", metavar="FEATURES", help="written as in AUTOPATCH, which they replace")
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="Python, or what starts it")


def main(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        log.error("no command to run; use autopatch run FEATURES -- COMMAND")
        return 2
    if problems := catalog.select([arguments.features]).problems:
        raise catalog.BadName("; ".join(problems))
    flags = _python_flags(command)
    if flags & {"-E", "-I"} and ("-S" in flags or not startup.starts_autopatch(command[0], list(flags))):
        log.error(f"autopatch.pth does not run in {command[0]}, and -E or -I makes it ignore PYTHONPATH")
        return 2

    origins = [spec.origin for spec in map(find_spec, ("autopatch", "wrapt")) if spec and spec.origin]
    environment = os.environ | {
        "AUTOPATCH": arguments.features,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_HOOK_FOLDER), os.environ.get("PYTHONPATH")])),
        "_AUTOPATCH_PATH": os.pathsep.join(str(Path(origin).parents[1]) for origin in origins),
    }
    if "-S" in flags or sys.flags.no_site:
        environment["PYTHONWARNINGS"] = ",".join(filter(None, [os.environ.get("PYTHONWARNINGS"), _WARNING_FILTER]))
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)  # so signals and the exit status are the command's own
    except OSError as error:
        log.error(f"cannot run {command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126


def _python_flags(command: list[str]) -> set[str]:
    """Which of -E, -I, -S and -s the command gives to Python, if it is Python."""
    flags: set[str] = set()
    if not re.fullmatch(r"(python|pypy)[\d.]*t?", os.path.basename(command[0])):
        return flags
    words = iter(command[1:])
    for word in words:
        match = re.fullmatch(r"-([^-cmWX]*)(?:([cmWX])(.*))?", word, re.DOTALL)
        if not match or word == "-":
            break
        switches, option, value = match.groups()
        flags |= {f"-{letter}" for letter in switches if letter in "EISs"}
        if option in ("c", "m"):
            break
        if option and not value:
            next(words, None)
    return flags
