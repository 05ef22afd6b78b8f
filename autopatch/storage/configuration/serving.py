"""Whether a vendor's scheme is ours. With no cluster set for it, it stays with any library that reaches it itself."""

import sys
from functools import cache, lru_cache

from autopatch.base.originals import os
from autopatch.storage.configuration import petreloss
from autopatch.storage.configuration.vendors import VENDORS

_configured: set[str] = set()  # for good: whoever rotates the keys may remove the file for a moment


def is_ours(scheme: str) -> bool:
    """If nobody else can serve it, each use is to raise our error that says what to set."""
    vendor = VENDORS[scheme]
    return is_configured(scheme) or not is_any_installed(vendor.clients + vendor.libraries)


def is_configured(scheme: str) -> bool:
    if scheme not in _configured and (VENDORS[scheme].has_variables() or scheme in _sections()):
        _configured.add(scheme)
    return scheme in _configured


def is_any_installed(names: tuple[str, ...]) -> bool:
    return any(map(sys.modules.get, names)) or _is_any_on_disk(names, tuple(sys.path))


@cache
def _is_any_on_disk(names: tuple[str, ...], package_folders: tuple[str, ...]) -> bool:
    """Not through `find_spec`, which imports parent packages and sets off import hooks."""
    packages = (f"{folder or '.'}/{name.replace('.', '/')}/__init__.py" for name in names for folder in package_folders)
    commands = (f"{folder}/{name}" for name in names for folder in os.get_exec_path())
    return any(map(os.path.isfile, packages)) or any(map(os.path.isfile, commands))


def _sections() -> frozenset[str]:
    try:
        status = os.stat(path := petreloss.usual_path())
        return _sections_in(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:  # a file that cannot be read is reported by whatever uses a bucket
        return frozenset()


@lru_cache(maxsize=1)
def _sections_in(path: str, version: object) -> frozenset[str]:
    return petreloss.headings(path)
