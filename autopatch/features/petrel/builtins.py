from typing import Any

from autopatch import storage
from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function, draft_of
from autopatch.features.petrel.strays import before_creating
from autopatch.storage.location import locate, mounts

_EARLY_COPIES = ["tarfile:bltn_open", "bz2:_builtin_open", "tokenize:_builtin_open", "pathlib:_NormalAccessor.open"]


@patch("builtins:open", "io:open", aliases=_EARLY_COPIES)
def open_file(original: Function, /, file: Any, *args: Any, **kwargs: Any) -> Any:
    """Open remote files, in every mode.

    Why: nearly all Python code reads and writes through `open`.
    """
    if type(file) is str and ":" not in file and not mounts:  # the usual case, which must stay cheap
        return original(file, *args, **kwargs)
    if location := locate(file):
        return storage.files.open_file(location, *args, **kwargs)
    if type(file) is int and draft_of(file):
        return storage.files.open_file(file, *args, **kwargs)
    mode = args[0] if args else kwargs.get("mode", "r")
    if type(mode) is str and "r" not in mode:
        before_creating(file)
    return original(file, *args, **kwargs)
