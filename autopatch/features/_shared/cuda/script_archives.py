"""Which devices the tensors of a TorchScript archive were saved from. Nothing in it is run."""

import os
import pickletools
import zipfile
from collections.abc import Iterator
from typing import Any

_PICKLES = ("data.pkl", "constants.pkl")


def saved_locations(f: Any) -> set[str]:
    """For a path or an open file. None are found in what is no archive, so that torch gives its own error."""
    is_path = isinstance(f, str | os.PathLike)
    try:
        start = 0 if is_path else f.tell()
        try:
            with zipfile.ZipFile(f) as archive:
                names = [name for name in archive.namelist() if name.partition("/")[2] in _PICKLES]
                return {location for name in names for location in _locations(archive.read(name))}
        finally:
            if not is_path:
                f.seek(start)
    except (AttributeError, OSError, ValueError, zipfile.BadZipFile):
        return set()


def _locations(program: bytes) -> Iterator[str]:
    """A storage is the persistent id `("storage", type, key, location, size)`."""
    values: list[Any] = []
    memo = {}
    for operation, argument, _ in pickletools.genops(program):
        if operation.name.endswith("PUT"):
            memo[argument] = values[-1]
        elif operation.name == "BINPERSID":
            yield values[-3]  # the size and the tuple's end follow it
        else:
            values.append(memo.get(argument) if operation.name.endswith("GET") else argument)
