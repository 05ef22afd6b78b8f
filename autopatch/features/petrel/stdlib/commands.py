"""Helper programs, and advice for native code. The work is in `petrel/commands/`, which is imported only at need."""

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from autopatch.base import shutdown
from autopatch.engine.patch import Function, patch, setup
from autopatch.storage import threads
from autopatch.storage.location import locate_bucket, mounts

_POSITIONAL = (
    *("bufsize", "executable", "stdin", "stdout", "stderr", "preexec_fn", "close_fds", "shell", "cwd", "env"),
    *("universal_newlines", "startupinfo", "creationflags", "restore_signals", "start_new_session", "pass_fds"),
)


@patch("subprocess:Popen.__init__")
def helper_programs(original: Function, self: Any, /, args: Any, *more: Any, **kwargs: Any) -> Any:
    """Let ffmpeg, sox, tar, cp, rm and their like work on locations, also in a simple shell line.

    Why: to them a location is a local path, so `rm -rf` deletes nothing and succeeds.
    """
    options = dict(zip(_POSITIONAL, more, strict=False), **kwargs)
    words = _as_text(args)
    if len(options) != len(more) + len(kwargs) or not _may_name_a_location(
        words, options.get("cwd"), options.get("env")
    ):
        return original(self, args, *more, **kwargs)
    from autopatch.features.petrel.commands import rewriting

    return rewriting.popen(original, self, args, words, options)


@patch("os:system")
def helper_programs_in_system(original: Function, /, command: Any) -> Any:
    """Do the same for `os.system`.

    Why: it does not go through `subprocess`.
    """
    if not _may_name_a_location(_as_text([command]), None, None):
        return original(command)
    from autopatch.features.petrel.commands import rewriting

    return rewriting.system(original, command)


def _as_text(args: Any) -> list[str]:
    """Empty for what the original is to refuse."""
    try:
        return list(map(os.fsdecode, args if isinstance(args, list | tuple) else [args]))
    except TypeError:
        return []


def _may_name_a_location(words: list[str], cwd: Any, env: Any) -> bool:
    """A quick look, which errs towards yes."""
    if not words or threads.current.is_in_sdk:
        return False
    text = " ".join(words)
    if "$" in text:
        variables = os.environ if env is None else env
        text += " " + " ".join(str(variables.get(name, "")) for name in re.findall(r"\$\{?(\w+)", text))
    # ffmpeg's list may hold locations, and another folder may hold a link to one.
    if re.search(r"-f concat|\bcd\s", text) or any(mount.name in text for mount in mounts):
        return True
    folder = "".join(_as_text([cwd]))
    paths = {os.curdir, *words, *map(os.path.expanduser, re.split(r"""(?:[\s'"`|&;<>()={},]|:-)+""", text))}
    return any(locate_bucket(os.path.join(folder, path)) for path in paths)


@setup()
def advise_on_native_code() -> Iterator[None]:
    """When a program dies of an error that names a location which exists, say what to do.

    Why: a library that opens paths in native code says that there is no such file.
    """
    shutdown.at_exit(_advise, order=2)
    yield
    shutdown.cancel(_advise)


def _advise() -> None:
    """Python keeps an uncaught error, whichever hook has shown it. So does its prompt, which goes on."""
    if (error := getattr(sys, "last_value", None)) is not None and not hasattr(sys, "ps1"):
        from autopatch.features.petrel.commands import advice

        advice.advise(error)
