"""What `os.scandir` returns for a remote folder. `os.DirEntry` can be neither made nor subclassed."""

import stat
from collections.abc import Iterator
from typing import Any

from autopatch.base.originals import os
from autopatch.storage import fs
from autopatch.storage.fs import searches
from autopatch.storage.location import Location


class DirEntry:
    def __init__(self, folder: Location, name: str, is_folder: bool) -> None:
        self.name: Any = os.fsencode(name) if isinstance(folder.path, bytes) else name
        self.path: Any = os.path.join(folder.path, self.name)  # type: ignore[arg-type]
        inside = folder.child(name) if folder.bucket else folder._replace(bucket=name)
        self._location = inside._replace(path=self.path, names_folder=False)
        self._is_folder = is_folder
        self._statuses: dict[bool, os.stat_result] = {}  # by whether links were followed
        self._is_link = False  # a listing does not say, so this is known only after a request

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._link_leads_to(stat.S_IFDIR, follow_symlinks) if self._is_link else self._is_folder

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._link_leads_to(stat.S_IFREG, follow_symlinks) if self._is_link else not self._is_folder

    def _link_leads_to(self, kind: int, follow: bool) -> bool:
        return follow and fs.lookup.check(lambda _: stat.S_IFMT(self.stat().st_mode) == kind, self._location)

    def is_symlink(self) -> bool:
        if not self._is_folder:
            fs.lookup.check(lambda _: self.stat(follow_symlinks=False), self._location)
        return self._is_link

    def is_junction(self) -> bool:
        return False

    def inode(self) -> int:
        return fs.lookup.inode(self._location)

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        follow = follow_symlinks and bool(self.stat(follow_symlinks=False)) and self._is_link
        if follow not in self._statuses:
            with searches.step(), fs.lookup.only_looking():
                location = self._location._replace(names_folder=self._is_folder)
                self._statuses[follow] = fs.lookup.stat(location, follow=follow)
            self._is_link = stat.S_ISLNK(self._statuses[False].st_mode)
        return self._statuses[follow]


class ScandirIterator:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        with searches.step():
            self._entries: Iterator[tuple[str, bool]] = fs.tree.entries(folder)

    def __iter__(self) -> "ScandirIterator":
        return self

    def __next__(self) -> DirEntry:
        with searches.step():
            entry = next(self._entries, None)
        if entry is None:
            raise StopIteration
        return DirEntry(self._folder, *entry)

    def close(self) -> None:
        self._entries = iter(())

    def __enter__(self) -> "ScandirIterator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
