"""All the remote files that this process is writing. It sees them as on a disk, before the bucket has them."""

import contextlib
import gc
import io
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from autopatch.base import forks, log, shutdown
from autopatch.base.originals import fcntl, os
from autopatch.storage import pending_writes, threads
from autopatch.storage.inodes import inode_of
from autopatch.storage.location import Location
from autopatch.storage.stores import address
from autopatch.storage.writes import orphans
from autopatch.storage.writes.draft import Draft, State

_ROUND_SECONDS = 0.5
# These write their last bytes when they are closed, which the interpreter may do too late for an upload.
_CONTAINERS = {
    "bz2": "BZ2File",
    "compression.zstd": "ZstdFile",
    "gzip": "GzipFile",
    "lzma": "LZMAFile",
    "tarfile": "_Stream",
    "wave": "Wave_write",
    "zipfile": "ZipFile",
}

sweepers: set[Callable[[], None]] = set()  # each closes the native writers that the program has let go of
_drafts: list[Draft] = []
_inherited: list[Draft] = []  # from the parent, at a fork
_uploader_lives = threading.Lock()  # held for as long as that thread runs


def add(draft: Draft) -> None:
    _drafts.append(draft)
    _start_uploader()


def exist() -> bool:
    return bool(_drafts or _inherited)


def _current() -> list[Draft]:
    for draft in [each for each in _drafts if each.done]:
        with contextlib.suppress(ValueError):
            _drafts.remove(draft)
    return list(_drafts)


def _sweep() -> None:
    for sweeper in tuple(sweepers):
        sweeper()


def finish_dropped() -> None:
    """Before another process is told to look."""
    _sweep()
    for draft in _current():
        draft.finish_if_dropped()


def at(location: Location) -> list[Draft]:
    orphans.before_using_a_bucket()
    _sweep()
    if not _current():
        return []
    wanted = address(location)
    return _caught_up([draft for draft in _current() if draft.address == wanted])


def inside(folder: Location) -> list[Draft]:
    orphans.before_using_a_bucket()
    _sweep()
    if not _current():
        return []
    bucket = address(folder)._replace(key="")
    in_bucket = [draft for draft in _current() if draft.address._replace(key="") == bucket]
    return _caught_up([draft for draft in in_bucket if draft.address.key.startswith(folder.prefix)])


def _caught_up(drafts: list[Draft]) -> list[Draft]:
    for draft in drafts:
        if draft.state is not State.OPEN:
            draft.catch_up()
    return [draft for draft in drafts if not draft.done]


def with_present_content(location: Location) -> Draft | None:
    """The draft whose data is the file's present content. If there is none, the bucket has that content."""
    whole = None
    for draft in at(location):
        if draft.appends or draft.is_native:
            draft.send()
        elif draft.state is not State.CLOSED:
            whole = draft
    return whole


def supersede(location: Location) -> None:
    """Before the file is replaced: earlier appends come first, and earlier content must not come after."""
    pending_writes.wait(pending_writes.before_writing, location)
    for draft in at(location):
        if draft.appends:
            draft.send()
        else:
            draft.abandon()


def of_descriptor(descriptor: int, *, readers_too: bool = False) -> Draft | None:
    """The draft that a descriptor writes to."""
    drafts = _drafts + _inherited
    inode = inode_of(descriptor) if drafts else None
    draft = next((draft for draft in drafts if draft.inode == inode and not draft.done), None)
    if draft and not readers_too and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        return None
    return draft


def before_starting_child(outputs: list[Draft | None]) -> None:
    """`outputs` are those that the child is given as its own streams."""
    finish_dropped()
    for draft in _current():
        if draft not in outputs:
            draft.before_starting_child()


def send_all() -> None:
    """What has been flushed, before the process becomes another program."""
    for draft in _current():
        draft.finish_at_exit()


def _start_uploader() -> None:
    if _uploader_lives.acquire(blocking=False) and not threads.start(
        "drafts", _upload_periodically, in_background=True
    ):
        _uploader_lives.release()


def _upload_periodically() -> None:
    while _current():
        time.sleep(_ROUND_SECONDS)
        for draft in _current():
            try:
                draft.upload_if_due()
            except OSError as cause:
                log.warning(f"cannot look after {draft.spool.location.url}: {cause}")
    _uploader_lives.release()
    if _current():  # one was added at the last moment
        _start_uploader()


def _finish_at_exit() -> None:
    if any(of_descriptor(standard) in _drafts for standard in (1, 2)):
        _flush_standard_streams()
    for draft in _current():
        for file in list(draft.files):
            try:
                _empty_buffers(file)
            except (OSError, ValueError) as cause:
                shutdown.fail(f"at exit, {draft.spool.location.url} could not be written: {cause}")
    for draft in _current() + _inherited:
        draft.finish_at_exit()
    if _current():
        shutdown.status_setter()


def _flush_standard_streams() -> None:
    """The program has redirected them with `dup2`. Python and the C library would flush them too late."""
    import ctypes

    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    ctypes.CDLL(None).fflush(None)


def _empty_buffers(file: Any, contained: bool = False) -> None:
    """Flush a file, after whatever the program has wrapped around it."""
    containers = tuple(getattr(sys.modules[name], kind) for name, kind in _CONTAINERS.items() if name in sys.modules)
    is_container = issubclass(type(file), containers)
    if getattr(file, "closed", False):
        return
    if not issubclass(type(file), io.TextIOWrapper):
        holders = gc.get_referrers(file)
        holders += gc.get_referrers(*(each for each in holders if type(each) is dict))
        for holder in holders:
            if issubclass(type(holder), (io.TextIOWrapper, io.BufferedWriter, *containers)) and holder is not file:
                _empty_buffers(holder, contained or is_container)
    if is_container or contained:
        file.close()
    elif not file.closed:
        file.flush()


def _after_fork() -> None:
    global _uploader_lives
    _uploader_lives = threading.Lock()
    _inherited.extend(_current())
    _drafts.clear()
    for draft in _inherited:
        draft.disown()


shutdown.at_exit(_finish_at_exit)
forks.in_child(_after_fork, forks.Stage.ADOPT)
