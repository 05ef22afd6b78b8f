"""Buckets as files and folders. Knows nothing of patching.

Each of the five parts uses only those below it, and all use the modules beside this one:

    fs       what a program sees: files, folders, renames, and local copies for native code
    ahead    which files a program will open next
    writes   files being written: the spool, uploads, appends and recovery
    cache    files being read
    stores   one server's operations, behind the `Store` protocol

`fs` and `writes` import their modules at first use, so a process that touches no bucket pays for few of them.
"""

from collections.abc import Callable, Collection
from typing import Any


def imported_at_first_use(package: str, modules: Collection[str]) -> Callable[[str], Any]:
    """Makes a package's `__getattr__`."""

    def module(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        # Not `import_module`, for the reason that `autopatch.__getattr__` gives.
        return __import__(f"{package}.{name}", fromlist=["__name__"])

    return module
