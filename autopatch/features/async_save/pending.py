"""The one write that is under way, and the ways of waiting for it. Imports no torch."""

import contextlib
import operator
import threading
import time
from collections.abc import Callable
from typing import Any

from autopatch.base import forks, log, shutdown
from autopatch.base.originals import os
from autopatch.engine.registry import is_enabled
from autopatch.storage import fs, threads
from autopatch.storage.location import locate, locate_url

Place = tuple[str, ...]  # a file's resolved name, by component; a server and a bucket come first for a remote one
Concerns = Callable[[Place, Place], bool]  # is given the written place, and the one that a call names


class SaveFailed(RuntimeError):
    """No OSError, which `exists` and the usual `try` around a delete would swallow. torch.save raises this kind too."""


class Write:
    def __init__(self, name: str, place: Place, work: Callable[[], None]) -> None:
        self.name, self.place = name, place
        self._behind_links: Place | None = None if is_remote(place) else place  # the writer asks the server first
        self.failure: BaseException | None = None
        self.saver = threading.current_thread()
        self.done = False
        self._work = [work]
        self._writer: int | None = None  # the saver's own thread, if no other could be started

    def run(self) -> None:
        try:
            work = self._work.pop()  # once only, and the snapshot is let go of afterwards
        except IndexError:
            return
        self._writer = threading.get_ident()
        try:
            self._behind_links = self._behind_links or _resolved(self.name) or self.place
            work()
            writes.remove(self)
        except BaseException as cause:
            log.warning(f"saving {self.name} in the background failed: {cause}")
            self.failure = cause
        self.done = True

    def concerns(self, asked: Place, test: Concerns = operator.eq) -> bool:
        if test(self.place, asked):
            return True
        while is_remote(asked) and not (self._behind_links or self.done or self._writer == threading.get_ident()):
            time.sleep(0.001)
        return bool(self._behind_links and test(self._behind_links, asked))

    def wait(self) -> None:
        # No lock: a signal handler may wait in the middle of a wait.
        while not self.done and self._writer != threading.get_ident():
            time.sleep(0.001)

    def error(self) -> SaveFailed:
        return SaveFailed(f"{self.name} was not saved: {self.failure}")


writes: list[Write] = []  # the one under way, and failed ones that have not been raised yet
_is_past_exit = False
forks.in_child(writes.clear)


def start(write: Write) -> None:
    is_started = False
    try:
        writes.append(write)
        is_started = bool(threads.start("save", write.run, in_background=True))
    finally:
        if not is_started:  # after Ctrl-C the thread may run all the same, and only one of the two does the work
            write.run()
    if _is_past_exit:
        _finish_at_exit()


def place_of(path: Any) -> Place | None:
    """None for what is no path, such as a descriptor or a file object, and for a web address."""
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    try:
        if (url := locate_url(path)) and url.is_web:
            return None
        if is_enabled("petrel") and (location := locate(path)):
            from autopatch.storage.stores import address

            server, bucket, key = address(location)
            return (server, *filter(None, [bucket, *key.split("/")]))
        return ("", *filter(None, os.path.realpath(os.fsdecode(path)).split("/")))
    except (OSError, TypeError, ValueError):  # the call itself will say what is wrong
        return None


def _resolved(path: str) -> Place | None:
    with contextlib.suppress(OSError):  # the write will meet it too
        if location := locate(path):
            return place_of(fs.lookup.resolve(location).url)
    return None


def is_remote(place: Place) -> bool:
    return bool(place[0])


def is_inside(place: Place, folder: Place) -> bool:
    return place[: len(folder)] == folder


def is_listed_by(place: Place, folder: Place) -> bool:
    return place[:-1] == folder or is_seen_by(place, folder)


def is_seen_by(place: Place, asked: Place) -> bool:
    """A folder in a bucket may exist only through the file."""
    return place == asked or (is_remote(place) and is_inside(place, asked))


def wait(concerns: Concerns | None = None, *paths: Any) -> None:
    """Wait for the writes whose place `concerns` one of `paths`, or for all. Raises if one of those has failed."""
    if not writes or threads.is_ours():
        return
    places = [place for place in map(place_of, paths) if place]
    for write in list(writes):
        if concerns is None or any(write.concerns(place, concerns) for place in places):
            write.wait()
            if write.failure:
                # Finalizers and libraries delete files and start processes, and swallow what that raises.
                _raise(write, is_seen=concerns is not None)


def wait_quietly(place: Place | None = None) -> None:
    for write in list(writes):
        if place is None or write.concerns(place):
            write.wait()


def raise_earlier_failure() -> None:
    for write in list(writes):
        if write.failure:
            _raise(write, is_seen=True)


def _raise(write: Write, is_seen: bool) -> None:
    """A failure is raised again and again, and fails the process, until the program is sure to have seen it."""
    main = threading.main_thread()
    if is_seen and main.is_alive() and threading.current_thread() in (write.saver, main):
        writes.remove(write)
    raise write.error() from write.failure


def _finish_at_exit() -> None:
    global _is_past_exit
    wait_quietly()
    for write in [each for each in writes if each.failure]:
        writes.remove(write)
        if _is_past_exit:
            raise write.error()
        shutdown.fail(str(write.error()))
    _is_past_exit = True


shutdown.at_exit(_finish_at_exit, order=-1)
