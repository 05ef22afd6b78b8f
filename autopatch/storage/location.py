"""Tell remote locations from local paths.

`Path`, `normpath`, `abspath` and `join` all mangle a URL, but each leaves its `s3:` as a whole component. So a path is
remote from its last `[cluster:]s3:` component on, just as `join` restarts at the last absolute path. A mapped folder,
the working directory or a local link can also lead a path into a bucket.

A web address is a location too while `served.web` is set. Its path may hold any other URL, so it is looked for first.
"""

import contextlib
import re
from typing import Any, NamedTuple

from autopatch.base import workspace
from autopatch.base.originals import os
from autopatch.storage import threads, web_addresses
from autopatch.storage.schemes import ANY_SCHEME, SCHEMES, Foreign, is_served

_REMOTE = re.compile(rf"(?:.*/)?(?:([\w.-]+):)?({ANY_SCHEME}):(?:/(.*))?", re.IGNORECASE | re.DOTALL)
# An access key and a secret of AWS's form. Ceph's `tenant:bucket/name@host` looks much the same, but for their letters.
_KEYS_WITH_SLASH = r"\A/*(?:[A-Z0-9]{16,}:[^@]+|[^/:@]+:(?=[^@]*[A-Z])[A-Za-z0-9/+=]{38,44})@"
_SUFFIX = re.compile(r"\.\w{1,16}\Z", re.ASCII)


class served:
    """Which kinds of location there are in this process. Only the feature `http` changes that."""

    buckets = True
    web = False


class Location(NamedTuple):
    scheme: str  # the canonical one
    cluster: str  # empty for the default one. On the web, the label of `secret`.
    bucket: str  # empty for the cluster's root, which holds the buckets. On the web, the host.
    key: str  # empty for the bucket itself
    path: str | bytes  # as the caller spelt it, for errors and results, unless that would show a secret
    names_folder: bool = False  # it ended in a slash
    links_followed: int = 0
    secret: web_addresses.Secret | None = None

    @property
    def is_web(self) -> bool:
        return self.scheme in web_addresses.SCHEMES

    @property
    def url(self) -> str:
        return f"{self.cluster and self.cluster + ':'}{self.scheme}://{self.bucket}{self.key and '/' + self.key}"

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """With its dot. Empty unless it is short and plain."""
        return "".join(_SUFFIX.findall(self.key[-17:]))

    @property
    def ends_in_dots(self) -> bool:
        """Such a path names a folder, but no entry that could be removed or renamed."""
        return os.fsdecode(self.path).rstrip("/").rpartition("/")[2] in (".", "..")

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
        other = Location(self.scheme, self.cluster, self.bucket, key, "", secret=self.secret)
        return other._replace(path=other.url)


class Mount(NamedTuple):
    """A local folder that stands for a remote one."""

    name: str  # its last component, which a path must mention to be worth resolving
    folders: tuple[str, ...]  # its absolute forms
    relative: str | None  # a hard-coded relative path follows the working directory
    remote: str


mounts: list[Mount] = []  # the deepest first
remote_cwd: list[str] = []  # holds the working directory while that stands for a remote folder


def note_working_directory() -> None:
    remote_cwd.clear()
    with contextlib.suppress(OSError):  # it has been deleted
        if locate_by_name(here := os.getcwd()):
            remote_cwd.append(here)


def locate(path: Any, *, follow: bool = True) -> Location | None:
    """The location that `path` names. None for anything else, so that the original function can judge that.

    follow: a local link to a bucket counts also as the path's last name. Without it, that is the local link itself.
    """
    return locate_by_name(path) or behind_local_link(path, follow=follow)


def locate_bucket(path: Any) -> Location | None:
    """As `locate`, for a library that fetches web addresses by itself, or takes one for a server."""
    location = locate(path)
    return None if location and location.is_web else location


def locate_by_name(path: Any) -> Location | None:
    """As `locate`, without looking for local links, which takes a system call."""
    if type(path) is str and ":" not in path and not mounts and not remote_cwd:
        return None
    if not (path := _path_of(path)):
        return None
    text = os.fsdecode(path)
    if location := _parse(text, path):
        return location
    # Another scheme's URL is no relative path. An SDK's own stay local, or it would need itself to find its files.
    if (here := "".join(remote_cwd)) and text[0] != "/" and "://" not in text and not threads.current.is_in_sdk:
        text = os.path.normpath(f"{here}/{text}") + _final_slash(text)
        if location := _parse(text, path):
            return location
    return _parse(_mapped(text), path) if mounts else None


def locate_url(path: Any) -> Location | None:
    """Only a path that spells out its scheme. For names that do not start from the working directory."""
    return _parse(os.fsdecode(path), path) if (path := _path_of(path)) else None


def locate_recorded(url: Any) -> Location | None:
    """For a `Location.url` that we have stored. It is a location even where no cluster is set for its scheme."""
    match = _REMOTE.fullmatch(url) if isinstance(url, str) else None
    return locate_url(url) or (_in_bucket(match, url, url) if match else None)


def split_at_scheme(text: str) -> tuple[str, str]:
    """What does not matter, and the location. That is empty if the path spells out none."""
    if served.web and (at := web_addresses.start_of(text)) is not None:
        return text[:at], text[at:]
    match = _REMOTE.fullmatch(text)
    at = match.start(1 if match[1] else 2) if match else len(text)
    return text[:at], text[at:]


def anchored(url: str) -> str:
    """As an absolute path. A location does not depend on the working directory, so this must not either."""
    if served.web and (at := web_addresses.start_of(url)) is not None:
        scheme, _, rest = url[at:].partition("/")
        return f"/{scheme}/{rest.removeprefix('/')}"  # not normalized, which would break a signature that holds `//`
    return os.path.normpath(os.path.join(split_at_scheme(workspace.start_folder)[0] or "/", url))


def through_mapping(location: Location) -> str | None:
    """Its path in a mapped folder."""
    for mount in mounts:
        if f"{location.url}/".startswith(f"{mount.remote}/"):
            return mount.folders[0] + location.url[len(mount.remote) :]
    return None


def locate_at(path: Any, dir_fd: int | None, *, follow: bool = True) -> Location | None:
    """A bare name in an open folder, such as the `s3:` that a run without autopatch left, is `rmtree`'s to remove."""
    if dir_fd is None or ((path := _path_of(path)) and os.path.isabs(path)):
        return locate(path, follow=follow)
    return locate_url(path) if "/" in os.fsdecode(path) else None


def behind_local_link(path: Any, *, follow: bool = True) -> Location | None:
    """To the kernel such a link dangles, so a path that it finds is behind none."""
    if not (path := _path_of(path)):
        return None
    try:
        if os.access(path, os.F_OK):
            return None
        text = os.fsdecode(path)
        link = text.rstrip("/") if follow or text.endswith("/") else os.path.dirname(text)
        while link and not os.access(link, os.F_OK, follow_symlinks=False):
            link = "" if link == os.path.dirname(link) else os.path.dirname(link)
        if not link or os.access(link, os.F_OK):
            return None
        real = (_address_in(link) or os.path.realpath(link)) + text[len(link) :]
    except (OSError, ValueError):  # the working directory has been deleted, or it is no path
        return None
    location = _parse(real, path) or _parse(_mapped(real), path)
    return location and location._replace(links_followed=1)


def _address_in(link: str) -> str:
    """`realpath` would put the link's folder in front of it, and below that an address is a local name."""
    target = os.readlink(link) if served.web else ""
    return target if target and web_addresses.start_of(target) == 0 else ""


def _path_of(path: Any) -> str | bytes:
    """Empty for anything else, such as a descriptor or an open file."""
    try:
        return os.fspath(path) if type(path) is not int else ""
    except Exception:
        return ""


def _final_slash(text: str) -> str:
    return "/" if text.rpartition("/")[2] in ("", ".", "..") else ""


def _mapped(text: str) -> str:
    """Empty if it is in no mapped folder."""
    for mount in mounts:
        if mount.name not in text:
            continue
        try:
            absolute = os.path.abspath(text)
            folders = (*mount.folders, os.path.abspath(mount.relative)) if mount.relative else mount.folders
        except FileNotFoundError:  # the working directory has been deleted
            return ""
        for folder in folders:
            if absolute == folder or absolute.startswith(folder + "/"):
                return mount.remote + absolute[len(folder) :] + _final_slash(text)
    return ""


def _parse(text: str, path: str | bytes) -> Location | None:
    if served.web and ":" in text and (parts := web_addresses.parse(text)):
        return _on_the_web(parts, path)
    match = _REMOTE.fullmatch(text) if ":" in text and served.buckets else None
    if not match or "\0" in text or isinstance(path, Foreign):  # a null byte makes it no path at all
        return None
    while match and not is_served(SCHEMES[match[2].casefold()].canonical, match[1] or ""):
        match = _REMOTE.fullmatch(text, 0, match.start(2))  # such a `gs:` may be a name in another scheme's key
    return _in_bucket(match, text, path) if match else None


def _in_bucket(match: re.Match[str], text: str, path: str | bytes) -> Location:
    scheme, rest = SCHEMES[match[2].casefold()].canonical, text[match.end(2) + len(":/") :]
    names = (re.sub(_KEYS_WITH_SLASH, ":@", rest) if "@" in rest else rest).split("/")
    parts: list[str] = []
    for name in names:
        if name == "..":
            del parts[-1:]
        elif name not in ("", "."):
            parts.append(name)
    bucket, names_folder = "".join(parts[:1]), names[-1] in ("", ".", "..")
    location = Location(scheme, match[1] or "", bucket, "/".join(parts[1:]), path, names_folder)
    if ":" in bucket.rpartition("@")[0]:  # Hadoop's `KEY:SECRET@bucket`, which is no bucket's name and gets an error
        return _spelt_anew(location._replace(bucket=f"***@{bucket.rpartition('@')[2]}"))
    return location


def _on_the_web(parts: web_addresses.Parts, path: str | bytes) -> Location:
    location = Location(parts.scheme, parts.label, parts.host, parts.key, path, parts.names_folder, secret=parts.secret)
    return _spelt_anew(location) if parts.label else location


def _spelt_anew(location: Location) -> Location:
    """Where the caller's spelling holds a secret."""
    return location._replace(path=os.fsencode(location.url) if isinstance(location.path, bytes) else location.url)


workspace.is_remote = locate_by_name
