"""`autopatch doctor LOCATION`: try what a run needs of a store, and say what follows from what it cannot do."""

import contextlib
import errno
from collections.abc import Callable, Iterator
from typing import NamedTuple

from autopatch.base import workspace
from autopatch.base.originals import os
from autopatch.storage.configuration.vendors import VENDORS
from autopatch.storage.errors import error, with_note
from autopatch.storage.fs import copying, lookup
from autopatch.storage.location import Location, locate, served
from autopatch.storage.stores import download, objects, server_of, store_of
from autopatch.storage.writes import trials, upload_notes, versions
from autopatch.storage.writes.upload import Upload


class Step(NamedTuple):
    name: str
    level: str  # ok, note or problem
    detail: str


class _Limit(str):
    """The detail of a step that works only in part."""


def probe(path: str) -> Iterator[Step]:
    served.buckets = served.web = True  # whichever features are on
    if not (location := locate(path)) or not location.bucket:
        vendor = VENDORS.get(path.partition("://")[0].lower())
        problem = (
            vendor.how_to_configure()
            if vendor and not location
            else "does not look like [cluster:]s3://bucket[/folder]"
        )
        yield Step("location", "problem", problem)
        return
    yield from [_step("read", lambda: _read_on_the_web(location))] if location.is_web else _Bucket(location).steps()
    yield _step("cache", lambda: os.path.dirname(workspace.folder("objects")))


def _step(name: str, action: Callable[[], str], if_denied: str = "") -> Step:
    try:
        detail = action()
    except OSError as cause:
        is_denied = if_denied and lookup.is_denial(cause)
        return Step(name, "problem", str(with_note(cause, if_denied) if is_denied else cause))
    return Step(name, "note" if isinstance(detail, _Limit) else "ok", str(detail))


def _read_on_the_web(location: Location) -> str:
    version, block = download.first_block(location)
    if version.size > len(block) and not version.has_ranges:
        return _Limit(f"{location.url} is not served in ranges, so reading any of it downloads all, on one connection")
    return f"{location.url}, {version.size:,} bytes"


class _Bucket:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._store = store_of(folder)
        self._scratch_name = objects.TRIAL + os.urandom(6).hex()
        self._content = os.urandom(32)
        self._missing_folders: list[Location] = []  # where folders are real, our files would leave these behind
        self._written: list[Location] = []
        self._version_id = ""

    def steps(self) -> Iterator[Step]:
        yield _step("list", self._list, "so `listdir`, `glob` and `rmtree` fail, and with them most ways to resume")
        # Nothing is written that could not be deleted.
        yield (delete := _step("delete", self._delete, "so `remove`, renames, locks and the rotation of logs fail"))
        if delete.level == "problem":
            yield _step("write", self._begin_to_write)
            return
        try:
            yield (write := _step("write", self._write))
            if write.level == "ok":
                yield _step("read", self._read)
                yield _step("pages", self._pages)
                yield _step("conditions", self._conditions)
                yield _step("copy", self._copy, "so renames and `shutil.copy` within the bucket fail")
                yield (versioning := _step("versioning", self._versioning))
                yield _step("multipart", lambda: self._multipart(can_tidy=versioning.level == "ok"))
        finally:
            tidying = _step("tidying", self._tidy)
        yield tidying

    @property
    def _scratch(self) -> Location:
        return self._folder.child(self._scratch_name)

    def _name(self, name: str) -> Location:
        self._written.append(location := self._scratch.child(name))
        return location

    def _list(self) -> str:
        folder = self._folder
        if lookup.is_listed(folder):
            return f"{folder.url} at {server_of(folder).endpoint}"
        if lookup.is_file(folder):
            self._folder = folder.parent
            return f"{folder.url} is a file, so its folder is tried"
        with lookup.if_allowed_to_list():
            while folder.key and not lookup.is_listed(folder):
                self._missing_folders.append(folder)
                folder = folder.parent
        return f"{self._folder.url} is empty"

    def _delete(self) -> str:
        objects.check_may_delete_beside(self._folder.child("file")._replace(path=self._folder.path))
        return "allowed"

    def _begin_to_write(self) -> str:
        try:
            self._store.abort_upload(self._scratch, "none")
        except OSError as cause:  # any other error is about the made-up id
            if lookup.is_denial(cause):
                return _Limit("not tried, because the policy allows neither deleting a file nor aborting an upload")
        upload_notes.start(self._scratch, {}, copies=False)[1].give_up()
        return _Limit("an upload can be begun. No more was tried, because it could not be deleted.")

    def _write(self) -> str:
        with Upload(self._name("a")) as upload:
            upload.write(self._content)
            upload.commit()
        self._version_id = upload.version_id
        return self._folder.url

    def _read(self) -> str:
        self._check(self._scratch.child("a"), self._content)
        return self._folder.url

    def _check(self, location: Location, content: bytes) -> None:
        if download.first_block(location)[1] != content:
            raise error(errno.EIO, location, "it came back changed")

    def _pages(self) -> str:
        for name in "bc":
            self._store.put(self._name(name), b"", objects.OUR_OWN)
        with lookup.if_allowed_to_list():
            pages = objects.pages(self._scratch, recursive=False, page_size=2)
            names = sorted(each.location.name for page in pages for each in page.objects if each.location.name)
            if names != ["a", "b", "c"]:
                raise error(errno.EPROTO, self._folder, f"a listing of the files a, b and c in two pages gave {names}")
            return "a listing goes on past its first page"
        return _Limit("not tried, because the policy allows no listing")

    def _conditions(self) -> str:
        self._store.try_conditions(self._scratch.child("a"), afresh=True)
        can = server_of(self._folder).capabilities
        if can.conditional_create and can.conditional_replace:
            return "checked on writes, so appends, locks and mode `x` are safe among processes"
        return _Limit(f"this store {objects.unsafe_without_conditions(can)}")

    def _copy(self) -> str:
        copying.copy_object(self._store.head(self._scratch.child("a")), target := self._name("copy"))
        self._check(target, self._content)
        return "done by the server"

    def _versioning(self) -> str:
        kept = trials.old_versions(self._scratch.child("a")) if self._version_id else "none"
        if kept == "kept":
            return _Limit(f"on. This bucket {versions.PILING_UP}")
        if kept == "deletable" and server_of(self._folder).capabilities.real_folders:
            return _Limit(f"on. This bucket {objects.FOLDERS_STAY}, as may those that were made for these checks")
        return "off" if kept == "none" else "on; a growing log's old versions are deleted, and all others stay"

    def _multipart(self, *, can_tidy: bool) -> str:
        can, limits = server_of(self._folder).capabilities, []
        multipart, note = upload_notes.start(target := self._name("parts"), objects.OUR_OWN, copies=True)
        try:
            receipt = ""
            with contextlib.suppress(OSError):  # the other steps say why, if it is not the server's way
                receipt = multipart.copy_part(1, self._store.head(self._scratch.child("a")), range(len(self._content)))
            multipart.complete([receipt or multipart.put_part(1, self._content)], len(self._content), None)
        except BaseException:
            note.give_up()
            raise
        note.delete()
        self._check(target, self._content)
        if not can.copies_parts:
            limits.append("it cannot copy parts, so each append to a large log passes all of it through this node")
        if can.conditional_replace and not trials.obeys_conditions_in_parts(target):
            limits.append("it checks no condition on parts, so above 5 GiB two appenders can lose each other's lines")
        if can_tidy and not trials.takes_unequal_parts(target):
            limits.append("it wants parts of one size, so a `torch.save` of over 78 GiB has to begin again once")
        return _Limit("works, but " + "; and ".join(limits)) if limits else "works"

    def _tidy(self) -> str:
        are_gone = [self._store.purge(each) for each in self._written]
        with lookup.if_allowed_to_list():
            for folder in (self._scratch, *self._missing_folders) if self._written else ():
                if [each.location.key for each in objects.everything_in(folder)] == [folder.prefix]:
                    self._store.purge(folder.at(folder.prefix))
        if all(are_gone):
            return "no file is left behind"
        return _Limit(f"old versions of a few bytes stay, named {objects.TRIAL}*, as none may be deleted")
