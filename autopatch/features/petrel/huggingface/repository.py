"""A folder in a bucket, seen as huggingface_hub sees a repository."""

import contextlib
import errno
import hashlib
import os
import posixpath
import shutil
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from autopatch.compat.huggingface_hub import not_found
from autopatch.features.petrel.huggingface import callers, hub
from autopatch.storage import fs
from autopatch.storage.errors import error
from autopatch.storage.fs.listing import Item
from autopatch.storage.location import Location, locate, locate_bucket

_BOOKKEEPING = (".cache", ".huggingface", ".git")  # left by `hf download --local-dir` and `git clone`


class Repository(NamedTuple):
    name: str
    revision: str | None
    folder: Location

    @classmethod
    def find(cls, repo_id: Any, options: Mapping[str, Any]) -> "Repository | None":
        """By a name in `AUTOPATCH_PETREL_HUB`, or by its own location. None if the call is the Hub's."""
        revision = options.get("revision")
        if hub.is_name(repo_id):
            folder = hub.look_up(repo_id, revision, options.get("repo_type"))
        elif (folder := locate_bucket(repo_id)) and not fs.lookup.is_folder(folder):
            raise error(errno.ENOENT, folder)
        return cls(str(repo_id), revision, folder) if folder else None

    def file(self, name: str) -> Location | None:
        name = posixpath.normpath(name)
        is_inside = name.partition("/")[0] not in ("", ".", "..")
        return self.folder.child(name) if is_inside and fs.lookup.is_file(self.folder.child(name)) else None

    def existing_file(self, name: str) -> Location:
        if not (location := self.file(name)):
            raise self.lacks(name)
        return location

    def lacks(self, name: str) -> Exception:
        return not_found(f"{self.folder.url} has no {name}")

    def entries(self, inside: str = "", *, recursive: bool = True) -> Iterator[tuple[str, Item]]:
        """Files and folders, each with its path in the repository."""
        for item in fs.listing.children(self.folder.child(inside) if inside else self.folder):
            if (path := posixpath.join(inside, item.location.name)) in _BOOKKEEPING:
                continue
            yield path, item
            if item.is_folder and recursive:
                yield from self.entries(path)

    def files(self) -> dict[str, Item]:
        return {path: item for path, item in self.entries() if not item.is_folder}

    def commit(self, files: Mapping[str, Item]) -> str:
        """Made up from the files' versions, because libraries keep what they have copied under a commit's name."""
        if self.revision and hub.COMMIT.fullmatch(self.revision):
            return str(self.revision)
        versions = [self.folder.url, *((path, item.etag) for path, item in files.items())]
        commit = hashlib.sha256(repr(versions).encode()).hexdigest()[:40]
        hub.revisions[self.name, commit] = self.revision
        return commit

    def with_place(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """A download's options, with a `local_dir` unless a loader asks. Everybody shares the bucket's own files."""
        if options.get("local_dir") is not None or callers.is_a_loader():
            return options
        from huggingface_hub import constants

        cache = options.get("cache_dir") or getattr(constants, "HF_HUB_CACHE", None) or constants.HUGGINGFACE_HUB_CACHE
        name = "--".join(["autopatch", self.folder.bucket, *self.folder.key.split("/")[-2:]])
        return {**options, "local_dir": os.path.join(cache, name, self.commit(self.files()))}

    def place_of(self, name: str, local_dir: Any) -> str:
        """Where a download of the file is found."""
        folder = self.folder.url if local_dir is None else os.path.realpath(os.path.expanduser(local_dir))
        return os.path.join(folder, posixpath.normpath(name)) if name else folder

    def download(self, name: str, options: Mapping[str, Any]) -> Any:
        """What `hf_hub_download` returns. Without a `local_dir` the file stays where it is, to be read in place."""
        source, target = self.existing_file(name).url, self.place_of(name, options.get("local_dir"))
        is_current = source == target or _is_copy(source, target, options.get("force_download"))
        if options.get("dry_run"):
            from huggingface_hub import DryRunFileInfo

            return DryRunFileInfo(self.commit({}), os.path.getsize(source), name, target, is_current, not is_current)
        if not is_current:
            _copy_whole(source, target)
        return target


def _is_copy(source: str, target: str, is_forced: Any) -> bool:
    if not os.path.isfile(target):
        return False
    old, new = os.stat(target), os.stat(source)
    is_unchanged = (old.st_size, old.st_mtime_ns) == (new.st_size, new.st_mtime_ns)
    return os.path.samestat(old, new) or (is_unchanged and not is_forced)


def _copy_whole(source: str, target: str) -> None:
    """Every rank may be doing this while another already reads the file."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if locate(target):
        shutil.copy2(source, target)
        return
    unfinished = f"{target}.{os.urandom(4).hex()}.incomplete"
    try:
        shutil.copy2(source, unfinished)
        os.replace(unfinished, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(unfinished)
