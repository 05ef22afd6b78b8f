"""Names and listings for the libraries that take a file-system object: fsspec and pyarrow."""

import stat
from collections.abc import Iterator
from typing import Any, NamedTuple

from autopatch.base.originals import os
from autopatch.storage.ahead import planning
from autopatch.storage.fs import links, lookup, tree
from autopatch.storage.location import Location, locate, locate_url, remote_cwd
from autopatch.storage.stores import objects
from autopatch.storage.stores.protocol import UNKNOWN_SIZE, Object
from autopatch.storage.writes import drafts


class Item(NamedTuple):
    location: Location
    is_folder: bool
    size: int = 0
    mtime_ns: int = 0
    etag: str = ""  # empty for a folder, and for a file that this process is writing


def located(path: Any, cluster: str = "", scheme: str = "s3", *, has_cwd: bool = False) -> Location:
    """Users of a file-system object also write a bare `bucket/key`, which is on that object's cluster.

    has_cwd: the object was chosen for a relative path, so in a remote working directory a bare name is one too.
    """
    find = locate_url if remote_cwd and not has_cwd and not os.path.isabs(path) else locate
    location = find(path) or locate_url(f"{cluster and cluster + ':'}{scheme}://{os.fsdecode(path)}")
    if not location:
        raise ValueError("embedded null byte" if "\0" in os.fsdecode(path) else f"no cluster is set for {scheme}://")
    return location.at(location.key)


def describe(location: Location) -> Item:
    version = objects.head(location) if location.key and not drafts.at(location) else None
    if version and not links.is_link(version) and version.size != UNKNOWN_SIZE:
        return _file(location, version)
    status = lookup.stat(location)
    return Item(location, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime_ns)


def _file(location: Location, version: Object) -> Item:
    planning.note_version(version)
    return Item(location, False, version.size, version.mtime_ns, version.etag)


def children(folder: Location) -> Iterator[Item]:
    """With their sizes, at no request for each file."""
    entries = sorted(tree.entries(folder))
    has_files = not all(is_folder for _, is_folder in entries)
    pages = list(objects.pages(folder, recursive=False)) if has_files else []
    if has_files and not pages:  # the folder is behind a link
        pages = list(objects.pages(lookup.resolve(folder), recursive=False))
    versions = {each.location.name: each for page in pages for each in page.objects}
    for name, is_folder in entries:
        child = folder.child(name) if folder.bucket else folder._replace(bucket=name).at("")
        if is_folder:
            yield Item(child, True)
        elif drafts.at(child):
            yield describe(child)
        elif version := versions.get(name):  # or else it has just been deleted
            yield _file(child, version)
