"""The one write that is under way, and the ways of waiting for it. Imports no torch."""

import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from autopatch.base import log, shutdown
from autopatch.engine.registry import is_enabled
from autopatch.storage.location import locate

Place = tuple[str, ...]  # a file's resolved name, by component; a cluster and a bucket come first for a remote one

_OUR_MODULES = ("autopatch.storage", "autopatch.features.async_save.writing", __name__)


class SaveFailed(RuntimeError):
    """No OSError, which `exists` and the usual `try` around a delete would swallow. torch.save raises this kind too."""


class Write:
    def __init__(self, name: str, place: Place, work: Callable[[], None]) -> None:
        self.name, self.place = name, place
        self.failure: BaseException | None = None
        self.saver = threading.current_thread()
        self.done = threading.Event()
        self._work: Callable[[], None] | None = work

    def run(self) -> None:
        work, self._work = self._work, None
        try:
            assert work
            work()
        except BaseException as cause:
            log.warning(f"saving {self.name} in the background failed: {cause}")
            self.failure = cause
        finally:
            self.done.set()
            if not self.failure:
                writes.remove(self)


writes: list[Write] = []  # the one under way, and failed ones that have not been raised yet
os.register_at_fork(after_in_child=writes.clear)


def start(write: Write) -> None:
    writes.append(write)
    try:
        threading.Thread(target=write.run, name="autopatch-save", daemon=True).start()
    except RuntimeError:  # the interpreter is shutting down
        write.run()


def place_of(path: Any) -> Place | None:
    """None for what is no path, such as a descriptor or a file object."""
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    try:
        if is_enabled("petrel") and (location := locate(path)):
            from autopatch.storage import config

            cluster, bucket, key = config.address(location)
            return (f"{cluster}:", *filter(None, [bucket, *key.split("/")]))
        return ("", *filter(None, os.path.realpath(os.fsdecode(path)).split("/")))
    except (OSError, TypeError, ValueError):  # the call itself will say what is wrong
        return None


def is_remote(place: Place) -> bool:
    return bool(place[0])


def is_inside(place: Place, folder: Place) -> bool:
    return place[: len(folder)] == folder


def wait(concerns: Callable[[Place, Place], bool] | None = None, *paths: Any) -> None:
    """Wait for the writes whose place `concerns` one of `paths`, or for all. Raises if one of those has failed."""
    if not writes or _is_our_own_call():
        return
    places = [place for place in map(place_of, paths) if place]
    for write in list(writes):
        if concerns is None or any(concerns(write.place, place) for place in places):
            write.done.wait()
            # In some other thread, such as a logger's, the program would not hear of it.
            if write.failure and threading.current_thread() in (write.saver, threading.main_thread()):
                _raise(write)
            elif write.failure and concerns is None:
                raise SaveFailed(f"{write.name} was not saved: {write.failure}") from write.failure


def wait_quietly(place: Place | None = None) -> None:
    for write in list(writes):
        if place in (None, write.place):
            write.done.wait()


def raise_earlier_failure() -> None:
    for write in list(writes):
        if write.failure:
            _raise(write)


def _raise(write: Write) -> None:
    if threading.main_thread().is_alive():  # else this is an exit handler, whose exceptions change no exit status
        writes.remove(write)
    raise SaveFailed(f"{write.name} was not saved: {write.failure}") from write.failure


def _is_our_own_call() -> bool:
    """The write itself, the spool and the cache use the same patched functions."""
    frame: FrameType | None = sys._getframe(2)
    while frame:
        if str(frame.f_globals.get("__name__")).startswith(_OUR_MODULES):
            return True
        frame = frame.f_back
    return False


def _finish_at_exit() -> None:
    wait_quietly()
    for write in [each for each in writes if each.failure]:
        writes.remove(write)
        shutdown.fail(f"{write.name} was not saved: {write.failure}")


shutdown.at_exit(_finish_at_exit, order=-1)
