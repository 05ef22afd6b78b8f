"""One line for a program that has died because native code could not find what is in a bucket."""

import contextlib
import os
import re
import signal
import subprocess
import traceback
from collections.abc import Iterator
from itertools import islice
from typing import NoReturn

import autopatch
from autopatch.base import log
from autopatch.storage.location import Location, locate_bucket

_MOST_TRIED = 8
_PATIENCE_SECONDS = 5
_LONGEST_TEXT = 20_000
# A path with a space is in quotes, or else it ends the line or a clause.
_PATHS = (r"'([^'\n]+)'", r'"([^"\n]+)"', r"""([^\s'"`=(<\[]+)""", r"([\w.:-]+:/.*?)(?=: |, |$)")
_CANNOT_OPEN = re.compile(
    r"no such|not found|no files? found|(?:not|n't) exist|non-?existent|not an? (?:\w+ )?(?:file|directory|folder)"
    r"|(?:not|n't|unable to|fail\w*(?: to)?|error(?: while| in)?) (?:be )?(?:open|find|found|load|read|access|stat\b)"
    r"|(?:open|load)\w*\b.*\bfailed",
    re.IGNORECASE,
)
_PATCHES = os.path.dirname(os.path.dirname(__file__)) + os.sep


class _OutOfTime(BaseException):
    """Not an `Exception`, which a retry might catch."""


def advise(error: BaseException) -> None:
    """Never raises, and never waits long for a server."""
    with contextlib.suppress(Exception, _OutOfTime):
        errors = list(_chain(error))
        if any(map(_has_another_cause, errors)):
            return
        named = {each.url: each for error in filter(_may_mean_absent, errors) for each in _locations(error)}
        with _time_limit():
            found = next(filter(os.path.exists, islice(named, _MOST_TRIED)), None) if named else None
        if found:
            log.notice(
                f"{found} exists. If the error says otherwise, this library opens paths in native code: "
                "pass it an open file, copy the file to a disk with shutil, "
                "or declare the function with autopatch.staged (docs/python-api.md)"
            )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _has_another_cause(error: BaseException) -> bool:
    """Such as an error of our own, which says what is wrong, or of a library that we have given the file."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_ours = any(file.startswith(autopatch.__path__[0] + os.sep) for file in files[-1:])
    is_patched = any(file.startswith(_PATCHES) for file in files)
    return is_ours or is_patched or isinstance(error, KeyboardInterrupt | FileExistsError | subprocess.SubprocessError)


def _may_mean_absent(error: BaseException) -> bool:
    return isinstance(error, FileNotFoundError) or bool(_CANNOT_OPEN.search(str(error)[:_LONGEST_TEXT]))


def _locations(error: BaseException) -> Iterator[Location]:
    text = str(error)[:_LONGEST_TEXT]
    words = [word.rstrip(".,:;!)>]") for pattern in _PATHS for word in re.findall(pattern, text, re.MULTILINE)]
    # In a remote working directory any word is a location, so only those that look like paths count.
    paths = [word for word in words if "/" in word or "." in word]
    for path in (getattr(error, "filename", None), getattr(error, "filename2", None), *paths):
        if (location := locate_bucket(path)) and location.key:
            yield location


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """By a signal, because Python starts no thread at exit."""

    def give_up(*_: object) -> NoReturn:
        raise _OutOfTime

    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_PATIENCE_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)
