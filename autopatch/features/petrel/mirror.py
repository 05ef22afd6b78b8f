"""Several remote files under their own names, for native code that finds one file from another or reads their paths."""

import contextlib
from collections.abc import Iterable, Iterator

from autopatch.base.originals import os, shutil
from autopatch.base.scratch import scratch_folder
from autopatch.features.petrel.native import naming, unless_missing
from autopatch.storage import fs
from autopatch.storage.location import Location
from autopatch.storage.workers import for_each

_AT_ONCE = 16


class Mirror:
    """A local folder that holds chosen files at their URLs. They are the cache's own, so they must not be changed."""

    def __init__(self, folder: str) -> None:
        self.prefix = folder + "/"
        self.urls: set[str] = set()  # of the files that were asked for

    def path(self, location: Location) -> str:
        """Without the colons, which would make a location of it."""
        return f"{self.prefix}{location.cluster}@{location.scheme}/{location.bucket}/{location.key}".removesuffix("/")

    def add(self, files: Iterable[Location]) -> None:
        """A missing one is left out, for the library to report."""
        for_each(self._add, {each.url: each for each in files}.values(), _AT_ONCE)

    def renew(self, location: Location) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.path(location))
        self._add(location)

    def _add(self, location: Location) -> None:
        self.urls.add(location.url)
        if os.path.exists(path := self.path(location)):
            return
        with unless_missing(), fs.local_copies.read_file(location) as cached:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            try:
                os.link(cached, path)  # it outlives an eviction
            except OSError:  # a file system without hard links
                shutil.copyfile(cached, path)

    def add_folder(self, folder: Location, *, recursive: bool) -> None:
        with unless_missing():
            self.add(list(_files_in(folder, recursive)))
            os.makedirs(self.path(folder), exist_ok=True)

    def naming(self, location: Location) -> contextlib.AbstractContextManager[None]:
        """Errors in the block name the files of this location's bucket by their URLs."""
        bucket = location.at("")
        return naming(self.path(bucket), bucket.url)


def _files_in(folder: Location, recursive: bool) -> Iterator[Location]:
    for name, is_folder in fs.tree.entries(folder):
        if not is_folder:
            yield folder.child(name)
        elif recursive:
            yield from _files_in(folder.child(name), recursive)


@contextlib.contextmanager
def mirror(location: Location) -> Iterator[Mirror]:
    """An empty one, for `location` and its like."""
    with scratch_folder() as folder, (files := Mirror(folder)).naming(location):
        yield files
