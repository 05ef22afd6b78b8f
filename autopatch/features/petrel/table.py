"""One line for each function that opens a path in native code, and is done with it when it returns."""

import contextlib
from collections.abc import Sequence
from typing import Any

from autopatch.engine.describe import name_and_doc_of_staged
from autopatch.engine.patch import Function, Patch, patch
from autopatch.features.petrel.native import copy_or_missing, locate_unless_url
from autopatch.storage.fs.staging import editable, writable

_STAGES = {"reads": copy_or_missing, "writes": writable, "edits": editable}


def staged(
    target: str,
    /,
    *more_targets: str,
    reads: str = "",
    writes: str = "",
    edits: str = "",
    at: int = 0,
    folder: bool = False,
    takes_urls: bool = False,
    aliases: Sequence[str] = (),
) -> Patch:
    """Declare a patch that gives its targets a local copy in place of a location, or of each in a list.

    reads, writes, edits: one of them names the parameter that takes the path.
    at: that parameter's position. A method's `self` is 0.
    folder: the path is a folder's.
    takes_urls: the function fetches web addresses by itself, so they reach it untouched.
    """
    given = {verb: name for verb, name in zip(_STAGES, (reads, writes, edits), strict=True) if name}
    if len(given) != 1:
        raise TypeError("name the parameter that takes the path in one of reads=, writes= and edits=")
    ((verb, keyword),) = given.items()

    def call(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        with contextlib.ExitStack() as copies:

            def local(path: Any) -> Any:
                if type(path) in (list, tuple):
                    paths = [local(each) for each in path]
                    return path if all(new is old for new, old in zip(paths, path, strict=True)) else type(path)(paths)
                if takes_urls and not locate_unless_url(path):
                    return path
                return copies.enter_context(_STAGES[verb](path, folder=folder))

            if at < len(args):
                args = (*args[:at], local(args[at]), *args[at + 1 :])
            elif keyword in kwargs:
                kwargs[keyword] = local(kwargs[keyword])
            return original(*args, **kwargs)

    call.__name__, call.__doc__ = name_and_doc_of_staged(target, verb)
    return patch(target, *more_targets, aliases=aliases)(call)
