from typing import Any

from autopatch import storage
from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function, draft_of
from autopatch.features.petrel.strays import before_creating
from autopatch.storage.location import locate

_EARLY_COPIES = ["tarfile:bltn_open", "bz2:_builtin_open", "tokenize:_builtin_open", "pathlib:_NormalAccessor.open"]


@patch("builtins:open", "io:open", aliases=_EARLY_COPIES)
def open_file(original: Function, /, file: Any, *args: Any, **kwargs: Any) -> Any:
    """Open remote files, in every mode.

    Why: nearly all Python code reads and writes through `open`.
    """
    if location := locate(file):
        return storage.files.open_file(location, *args, **kwargs)
    if type(file) is int and draft_of(file):
        return storage.files.open_file(file, *args, **kwargs)
    if type(file) is not str or ":" in file:  # every local `open` pays for this line
        mode = args[0] if args else kwargs.get("mode", "r")
        if type(mode) is str and "r" not in mode:
            before_creating(file)
    return original(file, *args, **kwargs)
