"""Tell remote locations from local paths.

`Path`, `normpath`, `abspath` and `join` all mangle a URL, but each leaves its `s3:` as a whole component. So a path is
remote from its last `[cluster:]s3:` component on, just as `join` restarts at the last absolute path.
"""

import re
from typing import Any, NamedTuple

from autopatch.base import workspace
from autopatch.base.originals import os
from autopatch.storage.schemes import ANY_SCHEME, SCHEMES

_REMOTE = re.compile(rf"(?:.*/)?(?:([\w.-]+):)?({ANY_SCHEME}):(?:/(.*))?", re.IGNORECASE | re.DOTALL)


class Location(NamedTuple):
    scheme: str  # the canonical one
    cluster: str  # empty for the default one
    bucket: str  # empty for the cluster's root, which holds the buckets
    key: str  # empty for the bucket itself
    path: str | bytes  # as the caller spelt it, for errors and results
    names_folder: bool = False  # it ended in a slash

    @property
    def url(self) -> str:
        return f"{self.cluster and self.cluster + ':'}{self.scheme}://{self.bucket}{self.key and '/' + self.key}"

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def ends_in_dots(self) -> bool:
        """Such a path names a folder, but no entry that could be removed or renamed."""
        return os.fsdecode(self.path).rstrip("/").endswith(("/.", "/.."))

    @property
    def prefix(self) -> str:
        """What the keys inside this folder start with."""
        return self.key and self.key + "/"

    @property
    def parent(self) -> "Location":
        return self.at(self.key.rpartition("/")[0])

    def same_folder_as(self, other: "Location") -> bool:
        """Of two locations on one server."""
        return (self.bucket, self.parent.key) == (other.bucket, other.parent.key)

    def child(self, name: str) -> "Location":
        return self.at(self.prefix + name)

    def at(self, key: str) -> "Location":
        """Another key of the same bucket, taken as it is."""
        other = Location(self.scheme, self.cluster, self.bucket, key, "")
        return other._replace(path=other.url)


class Mount(NamedTuple):
    """A local folder that stands for a remote one."""

    name: str  # its last component, which a path must mention to be worth resolving
    folders: tuple[str, ...]  # its absolute forms
    relative: str | None  # a hard-coded relative path follows the working directory
    remote: str


mounts: list[Mount] = []  # the deepest first


def _mapped(text: str) -> str | None:
    for mount in mounts:
        if mount.name not in text:
            continue
        try:
            absolute = os.path.abspath(text)
            folders = (*mount.folders, os.path.abspath(mount.relative)) if mount.relative else mount.folders
        except FileNotFoundError:  # the working directory has been deleted
            return None
        for folder in folders:
            if absolute == folder or absolute.startswith(folder + "/"):
                return mount.remote + absolute[len(folder) :] + ("/" if text.endswith(("/", "/.")) else "")
    return None


def locate(path: Any) -> Location | None:
    """The location that `path` names. None for anything else, so that the original function can judge that."""
    if type(path) is str:
        return _parse(path, path) if ":" in path or mounts else None
    if type(path) is int:
        return None
    try:
        path = os.fspath(path)
    except Exception:
        return None
    text = path if isinstance(path, str) else os.fsdecode(path)
    return _parse(text, path) if ":" in text or mounts else None


def is_local_entry(location: Location, dir_fd: int | None) -> bool:
    """A bare name in an open folder, such as the `s3:` that a run without autopatch left, is `rmtree`'s to remove."""
    return dir_fd is not None and "/" not in os.fsdecode(location.path)


def _parse(text: str, path: str | bytes) -> Location | None:
    match = _REMOTE.fullmatch(text) if ":" in text else None
    if not match and mounts and (mapped := _mapped(text)):
        match = _REMOTE.fullmatch(mapped)
    if not match or "\0" in text:  # a null byte makes it no path at all
        return None
    names = (match[3] or "").split("/")
    parts: list[str] = []
    for name in names:
        if name == "..":
            del parts[-1:]
        elif name not in ("", "."):
            parts.append(name)
    scheme = SCHEMES[match[2].casefold()].canonical
    return Location(scheme, match[1] or "", "".join(parts[:1]), "/".join(parts[1:]), path, names[-1] in ("", ".", ".."))


workspace.is_remote = locate
