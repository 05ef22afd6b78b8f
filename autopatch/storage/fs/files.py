"""`open` and `os.open` for remote locations."""

import contextlib
import errno
import io
import sys
from collections.abc import Callable
from typing import IO, Any

from autopatch.base.originals import open, os
from autopatch.base.scratch import nameless_file
from autopatch.storage import pending_writes
from autopatch.storage.ahead import planning
from autopatch.storage.cache.opening import afresh as afresh
from autopatch.storage.cache.reader import Reader, descriptor_of
from autopatch.storage.errors import check_writable, error, ignoring, means_changed, means_no_object, until_unchanged
from autopatch.storage.fs import destinations, links, listing_cache, lookup
from autopatch.storage.location import Location
from autopatch.storage.stores import address, download, objects
from autopatch.storage.stores.protocol import ABSENT, Object
from autopatch.storage.writes import appending, drafts
from autopatch.storage.writes.draft import Draft
from autopatch.storage.writes.draft_files import DraftFile, DraftRandom, DraftWriter
from autopatch.storage.writes.upload import Upload

_BUFFER = 64 * 1024
_PLAIN_READ = ("rb", -1, None, None, None, True)
_NAMELESS = getattr(os, "O_TMPFILE", 0)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def draft_under(file: object) -> Draft | None:
    """The draft that one of our binary file objects writes to."""
    file = file.raw if isinstance(file, DraftWriter | DraftRandom) else file
    return file.draft if isinstance(file, DraftFile) and not file.closed else None


def open_file(
    file: Location | int,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Callable[[Any, int], int] | None = None,
) -> IO[Any]:
    """`file` may be the descriptor of a draft."""
    is_location = isinstance(file, Location)
    flags = _check_arguments(mode, buffering, encoding, errors, newline, closefd or not is_location)
    raw: Any
    if not isinstance(file, Location):
        raw = _raw_of(file, mode, closefd)
    elif opener:
        raw = _raw_of(opener(file.path, flags), mode)
    elif flags & _WRITING:
        raw = _raw_of(until_unchanged(lambda: _open_draft(file, flags)), mode)
    else:
        raw = _raw_reader(file)
    if isinstance(file, Location):
        raw.name = file.path

    result = raw
    is_draft = isinstance(raw, DraftFile)
    if buffering:
        size = buffering if buffering > 1 else _buffer_size(raw) if is_draft else _BUFFER
        if not raw.writable():
            result = io.BufferedReader(raw, size)
        elif raw.readable():
            result = (DraftRandom if is_draft else io.BufferedRandom)(raw, size)
        else:
            result = (DraftWriter if is_draft else io.BufferedWriter)(raw, size)
    if "b" not in mode:
        result = io.TextIOWrapper(result, encoding, errors, newline, buffering == 1)
        result.mode = mode  # type: ignore[misc]
    if is_draft:
        raw.draft.files.add(result)
        if "b" not in mode:
            raw.draft.treat_as_log()
        elif not buffering:
            raw.draft.flushed(0)
    return result  # type: ignore[no-any-return]


def _buffer_size(raw: Any) -> int:
    """As for a local file, so that no more is lost when the process is killed."""
    block: int = raw._blksize
    return max(block, io.DEFAULT_BUFFER_SIZE) if sys.version_info >= (3, 14) else block


def _check_arguments(
    mode: str, buffering: int, encoding: str | None, errors: str | None, newline: str | None, closefd: bool
) -> int:
    """Have `open` itself judge the arguments, before anything is sent. Returns the flags that they stand for."""
    if type(buffering) is int and (mode, buffering, encoding, errors, newline, closefd) == _PLAIN_READ:
        return os.O_RDONLY | os.O_CLOEXEC  # a data set's usual open, for which the rest is seven system calls
    found = []

    def opener(path: str, flags: int) -> int:
        found.append(flags)
        return os.open(path, os.O_RDWR)

    open(os.devnull, mode, buffering, encoding, errors, newline, closefd, opener).close()
    return found[0]


def _raw_of(descriptor: int, mode: str, closefd: bool = True) -> io.FileIO:
    mode = mode.replace("t", "").replace("U", "")
    if draft := drafts.of_descriptor(descriptor):
        return DraftFile(draft, descriptor, mode, closefd)
    return io.FileIO(descriptor, mode, closefd)


def _raw_reader(location: Location) -> io.RawIOBase:
    descriptor = _read_draft(location)
    return Reader(*find_to_read(location)) if descriptor is None else io.FileIO(descriptor)


def _read_draft(location: Location) -> int | None:
    if not location.names_folder and (draft := drafts.with_present_content(location)):
        with contextlib.suppress(FileNotFoundError):  # it has just been sent
            return os.open(draft.spool.data, os.O_RDONLY)
    return None


def find_to_read(location: Location) -> tuple[Object, bytes]:
    """As `find`, but it may have been read ahead, or be in the cache. The bytes may be more than a block."""
    return find(location, download.first_block if location.is_web else lambda each: planning.open_object(each)[:2])


def find(
    location: Location, fetch: Callable[[Location], tuple[Object, bytes]] = download.first_block
) -> tuple[Object, bytes]:
    """The present version of a file in the bucket, behind any links, and its first block."""
    found = None
    if location.key and not location.names_folder:
        with ignoring(means_no_object):
            found = listing_cache.opened(location) or fetch(location)
    if found and not links.is_link(found[0]):
        return found
    target = links.follow(location, location, found) if found else lookup.instead_of_file(location)
    if draft := drafts.with_present_content(target):
        draft.send()
    return find(target, fetch)


def open_descriptor(location: Location, flags: int) -> int:
    if _NAMELESS and flags & _NAMELESS == _NAMELESS:
        return nameless_file(flags=flags & os.O_ACCMODE)
    if flags & os.O_NOFOLLOW and not flags & os.O_EXCL and lookup.is_link(location):
        raise error(errno.ELOOP, location)
    if flags & _WRITING:
        descriptor = until_unchanged(lambda: _open_draft(location, flags))
        if draft := drafts.of_descriptor(descriptor):
            draft.damage.is_exposed = True
            draft.flushed(0)  # it has no buffer
        return descriptor
    if flags & os.O_DIRECTORY:
        lookup.stat(location._replace(names_folder=True))
    else:
        with contextlib.suppress(IsADirectoryError):
            if (unsent := _read_draft(location)) is not None:
                return unsent
            return until_unchanged(lambda: descriptor_of(*find_to_read(location)))
    # Programs open a folder to fsync it. As `dir_fd`, a descriptor of a plain file fails and so does no harm.
    return nameless_file()


def _open_draft(location: Location, flags: int) -> int:
    check_writable(location)
    if flags & os.O_CREAT and flags & os.O_EXCL:
        return _create_exclusively(location, flags)
    pending_writes.wait(pending_writes.before_writing, location)
    for draft in drafts.at(location) if flags & os.O_TRUNC and not location.names_folder else ():
        if draft.is_native:  # it cannot be shared, and must not replace this file later
            draft.abandon()
    only_appends = flags & (os.O_APPEND | os.O_ACCMODE | os.O_TRUNC) == os.O_APPEND | os.O_WRONLY
    # Appends to one file need not see each other before they are sent.
    if not location.names_folder and not (only_appends and all(each.appends for each in drafts.at(location))):
        shared = drafts.with_present_content(location)
        if shared and (descriptor := shared.new_descriptor(flags)) is not None:
            return descriptor

    version, first_block, target = None, None, location
    if flags & os.O_CREAT:
        if location.key and not location.names_folder and not flags & os.O_TRUNC:
            version = appending.look_at(location) if only_appends else objects.head(location)
        if not version:
            target = destinations.where_to_write(location)
        elif links.is_link(version):
            target = links.follow(location, location)
    if address(target) == address(location) and (not flags & os.O_CREAT or (version and not only_appends)):
        version, first_block = find(location)
        target = version.location
    if address(target) != address(location):  # the file behind the link may be open already
        return _open_draft(target, flags)

    def fill(draft: Draft) -> None:
        if version and not flags & os.O_TRUNC:
            draft.start_from(version, first_block, appends=draft.appends)

    return _new_draft(location, flags, fill)


def _new_draft(location: Location, flags: int, prepare: Callable[[Draft], None]) -> int:
    draft = Draft(location)
    try:
        if flags & os.O_APPEND and not flags & os.O_TRUNC:
            draft.spool.update(appends=True)
        prepare(draft)
        descriptor = draft.new_descriptor(flags)
    except BaseException:
        draft.abandon()
        raise
    assert descriptor is not None
    if flags & os.O_APPEND:
        draft.treat_as_log()
    drafts.add(draft)
    return descriptor


def _create_exclusively(location: Location, flags: int) -> int:
    """The server decides, so a lock file works between nodes."""
    if not location.names_folder and (lookup.entry_at(location) or lookup.holds_keys(location)):
        raise error(errno.EEXIST, location)
    location = destinations.where_to_write(location, follow=False)

    def create(draft: Draft) -> None:
        try:
            with Upload(location, expect=ABSENT, writers={draft.spool.writer: 0}) as upload:
                upload.commit()
        except OSError as cause:
            raise error(errno.EEXIST, location) if means_changed(cause) else cause from None

    return _new_draft(location, flags, create)
