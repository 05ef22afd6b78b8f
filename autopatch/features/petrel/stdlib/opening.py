import os
import sys
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.fs.strays import before_creating, explain_failed_open
from autopatch.storage.location import behind_local_link, locate, locate_by_name, mounts, remote_cwd
from autopatch.storage.writes import draft_of

_EARLY_COPIES = ["tarfile:bltn_open", "bz2:_builtin_open", "tokenize:_builtin_open", "pathlib:_NormalAccessor.open"]
_METHOD = "cleanup" if sys.version_info >= (3, 12) else "close"


@patch("builtins:open", "io:open", aliases=_EARLY_COPIES)
def open_file(original: Function, /, file: Any, *args: Any, **kwargs: Any) -> Any:
    """Open remote files, in every mode.

    Why: nearly all Python code reads and writes through `open`.
    """
    location = None
    if type(file) is not str or ":" in file or mounts or remote_cwd:  # the usual case must stay cheap
        if type(file) is int and draft_of(file):
            return fs.files.open_file(file, *args, **kwargs)
        mode = args[0] if args else kwargs.get("mode", "r")
        if not (location := locate_by_name(file)) and type(mode) is str and "r" not in mode:
            before_creating(file)
    if not location:
        try:
            return original(file, *args, **kwargs)
        except FileNotFoundError as cause:
            if not (location := behind_local_link(file)):
                explain_failed_open(file, cause)
                raise
    return fs.files.open_file(location, *args, **kwargs)


@patch(f"tempfile:_TemporaryFileCloser.{_METHOD}")
def delete_temporary_file(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Delete a remote `NamedTemporaryFile` when it is closed.

    Why: it keeps a copy of `os.unlink` from before the patch.
    """
    if locate(self.name):
        kwargs["unlink"] = os.unlink
    return original(self, *args, **kwargs)
