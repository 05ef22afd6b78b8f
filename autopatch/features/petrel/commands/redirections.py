"""Make a command's redirections in the runner, from which its program inherits them."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator

from autopatch.base import originals
from autopatch.features.petrel.commands.stage import Stage
from autopatch.storage.location import locate

_FIRST_SPARE = 10  # a shell line names none from here on


class Refused(Exception):
    """A file cannot be opened."""


@contextlib.contextmanager
def made(arguments: list[str], stage: Stage) -> Iterator[None]:
    """`arguments` are operators and their files by turns.

    They are undone at the end, so that a failed upload is not reported into the very file that it concerns.
    """
    steps = [step for pair in zip(arguments[::2], arguments[1::2], strict=True) for step in _steps(*pair)]
    with contextlib.ExitStack() as undo:
        for number in {number for number, _, _ in steps}:
            undo.enter_context(_kept(number))
        for number, operator, path in steps:
            try:
                if not operator.endswith("&"):
                    is_log = operator == ">>" or number == 2 or (2, ">&", str(number)) in steps
                    os.dup2(descriptor := _open(stage, operator, path, is_log), number)
                    os.close(descriptor)
                elif path == "-":
                    os.set_inheritable(number, False)
                else:
                    os.dup2(int(path), number)
            except (OSError, ValueError) as cause:
                reason = getattr(cause, "strerror", "Bad fd number")
                raise Refused(f"cannot {'open' if operator == '<' else 'create'} {path}: {reason}") from None
        yield
        sys.stdout.flush()


@contextlib.contextmanager
def _kept(number: int) -> Iterator[None]:
    """A number that is free is taken at once, so that no file of our own gets it."""
    if not originals.os.path.exists(f"/dev/fd/{number}"):
        os.dup2(2, number)
    saved = originals.fcntl.fcntl(number, originals.fcntl.F_DUPFD_CLOEXEC, _FIRST_SPARE)
    try:
        yield
    finally:
        os.dup2(saved, number)


def _steps(operator: str, path: str) -> list[tuple[int, str, str]]:
    if operator.startswith("&"):
        return [(1, operator[1:], path), (2, ">&", "1")]
    number, kind = re.split(r"(?=[<>])", operator.rstrip("|"), maxsplit=1)
    return [(int(number or kind.startswith(">")), kind, path)]


def _open(stage: Stage, operator: str, path: str, is_log: bool) -> int:
    if operator == "<":
        return os.open(path, os.O_RDONLY)
    flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if operator == ">>" else os.O_TRUNC)
    if not locate(path):
        return os.open(path, flags, 0o666)
    if not is_log:
        return originals.os.open(stage.output(path), flags, 0o666)
    return os.dup(stage.log(path, "a" if operator == ">>" else "w"))
