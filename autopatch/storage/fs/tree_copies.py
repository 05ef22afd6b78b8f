"""Copy a folder's plain files side by side, at two requests each at most."""

import io
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from autopatch.base.originals import open, os, shutil
from autopatch.storage.errors import until_unchanged
from autopatch.storage.fs import copying, links, lookup, tree
from autopatch.storage.location import Location, locate, locate_by_name
from autopatch.storage.stores import address, download, objects
from autopatch.storage.workers import Workers
from autopatch.storage.writes import drafts
from autopatch.storage.writes.upload import PART, Upload

_End = Location | str  # a string is a local path
_AT_ONCE = 64
_MODE_OF_FILES = 0o644


@dataclass
class Folder:
    """One pair of folders, and the names in it that are left to the caller: links, special files and large ones."""

    source: str
    target: str
    left: list[str] = field(default_factory=list)
    status: os.stat_result | None = None  # the source's, if the target is on a disk and is to get its time and mode


class TreeCopy:
    """`ignore` is called on the caller's thread, once for each folder. `errors` are as those of `shutil.Error`."""

    def __init__(self, ignore: Callable[[str, list[str]], Collection[str]] | None, *, keeps_times: bool) -> None:
        self.folders: list[Folder] = []  # each after those inside it
        self.errors: list[tuple[str, str, str]] = []
        self._ignore, self._keeps_times = ignore, keeps_times
        self._workers = Workers()

    def run(self, source: str, target: str, make_target: Callable[[], object], *, is_new: bool) -> None:
        """is_new: `make_target` raises unless it is."""
        try:
            origin, kinds = self._wanted_in(source, locate(source) or source)
            make_target()
            place = locate(target) or target
            if isinstance(place, Location) and not lookup.holds_keys(place):  # it is behind a link
                place = lookup.resolve(place)
            self._copy_entries(Folder(source, target), kinds, origin, place, is_new=is_new)
            self._workers.wait()
        finally:
            self._workers.stop()

    def _wanted_in(self, path: str, origin: _End) -> tuple[_End, dict[str, int]]:
        """The folder behind any links, and the kinds of what is to be copied."""
        try:
            kinds = _kinds_in(origin, follow=False)
        except FileNotFoundError:
            origin = lookup.resolve(origin)._replace(path=path) if isinstance(origin, Location) else origin
            kinds = _kinds_in(origin)
        ignored = self._ignore(path, list(kinds)) if self._ignore else ()
        return origin, {name: kind for name, kind in kinds.items() if name not in ignored}

    def _copy_entries(self, folder: Folder, kinds: dict[str, int], origin: _End, place: _End, *, is_new: bool) -> None:
        taken: dict[str, int] | None = {} if is_new else None
        with lookup.if_allowed_to_list():
            taken = _kinds_in(place) if taken is None else taken
        for name, kind in kinds.items():
            paths = os.path.join(folder.source, name), os.path.join(folder.target, name)
            source, target = _child(origin, name), _child(place, name)
            if taken is None or not kind or taken.get(name, kind) != kind or not _is_plain(*paths):
                folder.left.append(name)
            elif kind == stat.S_IFREG:
                self._submit(paths, partial(self._copy_file, folder, name, source, target, replaces=name in taken))
            else:
                self._try(paths, partial(self._copy_folder, paths, source, target, is_new=name not in taken))
        if isinstance(place, str) and isinstance(origin, Location):
            self._submit((folder.source, folder.target), partial(_examine, folder, origin))
        self.folders.append(folder)

    def _copy_folder(self, paths: tuple[str, str], origin: _End, place: _End, *, is_new: bool) -> None:
        origin, kinds = self._wanted_in(paths[0], origin)
        if is_new and isinstance(place, Location):
            self._submit(paths, partial(objects.put_marker, place))
        elif is_new:
            os.mkdir(paths[1])
        self._copy_entries(Folder(*paths), kinds, origin, place, is_new=is_new)

    def _submit(self, paths: tuple[str, str], task: Callable[[], object]) -> None:
        self._workers.wait(until_running=_AT_ONCE - 1)
        self._workers.submit(partial(self._try, paths, task))

    def _try(self, paths: tuple[str, str], task: Callable[[], object]) -> None:
        try:
            task()
        except OSError as cause:
            self.errors.append((*paths, str(cause)))

    def _copy_file(self, folder: Folder, name: str, source: _End, target: _End, *, replaces: bool) -> None:
        present = objects.head(target) if replaces and isinstance(target, Location) else None
        if (present and links.is_link(present)) or not until_unchanged(lambda: self._copied(source, target)):
            folder.left.append(name)

    def _copied(self, source: _End, target: _End) -> bool:
        """False for a link, and for a file that is large enough to use all connections by itself."""
        if isinstance(source, str):
            assert isinstance(target, Location)
            with open(source, "rb") as local:
                status = os.fstat(local.fileno())
                return status.st_size <= PART and self._upload(local, target, status.st_mtime_ns)
        if isinstance(target, Location) and copying.same_server(source, target):
            version = objects.head(source)
            if not version or links.is_link(version) or address(source) == address(target):
                return False
            copying.copy_version(version, target, version.mtime_ns if self._keeps_times else None)
            return True
        version, first_block = download.first_block(source)
        if links.is_link(version) or version.size > PART:
            return False
        content = first_block + download.read_range(version, range(len(first_block), version.size))
        if isinstance(target, Location):
            return self._upload(io.BytesIO(content), target, version.mtime_ns)
        with open(target, "wb") as file:
            file.write(content)
        if self._keeps_times:
            os.utime(target, ns=(version.mtime_ns,) * 2)
        os.chmod(target, _MODE_OF_FILES)
        return True

    def _upload(self, file: IO[bytes], target: Location, mtime_ns: int) -> bool:
        with Upload(target, mtime_ns=mtime_ns if self._keeps_times else None) as upload:
            shutil.copyfileobj(file, upload)
            upload.commit()
        return True


def _examine(folder: Folder, origin: Location) -> None:
    folder.status = lookup.stat(origin._replace(names_folder=True))


def _child(folder: _End, name: str) -> _End:
    return os.path.join(folder, name) if isinstance(folder, str) else folder.child(name)


def _kinds_in(folder: _End, *, follow: bool = True) -> dict[str, int]:
    """A bucket's listing shows a link as a file. A local link or special file has the kind 0."""
    if isinstance(folder, Location):
        listed = tree.entries(folder, follow=follow)
        return {name: stat.S_IFDIR if is_folder else stat.S_IFREG for name, is_folder in listed}
    with os.scandir(folder) as entries:
        return {each.name: _kind_of(each) for each in entries}


def _kind_of(entry: "os.DirEntry[str]") -> int:
    if entry.is_dir(follow_symlinks=False):
        return stat.S_IFDIR
    return stat.S_IFREG if entry.is_file(follow_symlinks=False) else 0


def _is_plain(*paths: str) -> bool:
    """False if this process is writing one, or its name takes it to other storage, as a mapped folder's does."""
    for path in paths:
        location, parent = locate_by_name(path), locate_by_name(os.path.dirname(path))
        if location and (not parent or location.parent.url != parent.url or drafts.at(location)):
            return False
    return True
