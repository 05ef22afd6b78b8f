"""Every open for reading comes through here. It takes what was fetched ahead, and the plans follow it."""

import sys
import threading
from collections.abc import Callable
from typing import Protocol
from weakref import WeakSet

from autopatch.base import forks, log
from autopatch.storage import changes, pending_writes, threads
from autopatch.storage.ahead import window
from autopatch.storage.ahead.batches import Batches
from autopatch.storage.ahead.runs import Announced, Listings, Lists
from autopatch.storage.cache import opening
from autopatch.storage.cache.records import Opened
from autopatch.storage.errors import ignoring, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores.protocol import Object

_FRESH_TO_REST = 32  # after so many opens in a row that needed no request, planning would only slow them down


class Plan(Protocol):
    def follow(self, location: Location) -> bool:
        """The program has opened a file. Returns whether that is a step of this plan."""

    def fill(self) -> None:
        """Start as many guesses as there is room for."""


class _Current(threading.local):
    plan: Batches | Lists | None = None  # while this thread reads a batch
    is_planning = False  # a signal handler or a finalizer may open a file meanwhile


current = _Current()
_announced: WeakSet[Announced] = WeakSet()
_listings = Listings()
_lock = threading.RLock()
_fresh_in_a_row = _FRESH_TO_REST
forks.in_child(_lock._at_fork_reinit, forks.Stage.LOCKS)  # type: ignore[attr-defined]


def open_object(location: Location) -> Opened:
    global _fresh_in_a_row
    if opening.must_ask.get() or _is_aside():
        return opening.confirmed(location)
    pending_writes.wait(pending_writes.before_reading, location)
    if guess := window.guesses.get(location.url):
        guess.use()
        if not (isinstance(current.plan, Batches) and guess.window is current.plan.window):
            window.drop(guess)  # a sample may open its file twice, but a loop that does so is watching it
    opened = guess and guess.result()
    is_fresh = guess.was_fresh if guess and opened else bool(opened := opening.if_fresh(location))
    opened = opened or opening.confirmed(location)
    _fresh_in_a_row = _fresh_in_a_row + 1 if is_fresh else 0
    window.note_open(opened.version)
    if guess or _fresh_in_a_row < _FRESH_TO_REST:
        _plan(lambda: _follow(location))
    elif isinstance(current.plan, Batches):
        current.plan.skip()
    return opened._replace(version=opened.version._replace(location=location))


def known_version(location: Location) -> Object | None:
    """For a question about a file: what an open would find now, if that takes no request of its own."""
    if opening.must_ask.get() or _is_aside() or location.is_web:
        return None
    pending_writes.wait(pending_writes.before_reading, location)
    guess = window.guesses.get(location.url)
    with ignoring(means_no_object):  # it has gone since, but a folder or a link above it may have its name now
        opened = (guess and guess.result()) or opening.if_fresh(location)
        return opened and opened.version._replace(location=location)
    return None


def note_version(present: Object) -> None:
    """A library has been told this ETag, and may file what it then reads under it. So no older copy must be served."""
    known = known_version(present.location)
    if known and known.etag.strip('"') != present.etag.strip('"'):
        changes.note(present.location)


def begin_batch(batches: Batches, indices: list[object], coming: list[object]) -> None:
    def begin() -> None:
        batches.begin(indices, coming)
        if _fresh_in_a_row < _FRESH_TO_REST:
            batches.fill()

    _plan(begin)


def end_batch(batches: Batches) -> None:
    _plan(batches.end)


def announce(shards: Announced, location: Location) -> None:
    _plan(lambda: _announced.add(shards))
    _plan(lambda: shards.add(location))


def note_listing(folder: Location, names: list[str], folders: list[str]) -> None:
    _plan(lambda: _listings.add(folder, names, folders))


def _plan(step: Callable[[], object]) -> None:
    """Plans look into the program's own objects. Whatever they meet there, the program must go on."""
    if current.is_planning or _is_aside():
        return
    with _lock:
        current.is_planning = True
        try:
            step()
        except Exception as cause:
            log.info(f"cannot read ahead: {type(cause).__name__}: {cause}")
        finally:
            current.is_planning = False


def _follow(location: Location) -> None:
    plans: list[Plan | None] = [*_announced, current.plan, _listings, _listings.derived]
    following = next((each for each in plans if each and each.follow(location)), None)
    if following and _fresh_in_a_row < _FRESH_TO_REST:
        following.fill()


def _is_aside() -> bool:
    """Our own threads wait for no guess, and neither does the exit, by which its thread has been stopped."""
    return threads.is_ours() or sys.is_finalizing()
