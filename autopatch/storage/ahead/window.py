"""The guesses that are being fetched or wait to be opened, within a budget for what may turn out to be wasted."""

import contextlib
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from autopatch.base import forks, workspace
from autopatch.storage import threads
from autopatch.storage.cache import opening, reader
from autopatch.storage.cache.entry import Entry
from autopatch.storage.cache.records import SMALL, Opened
from autopatch.storage.location import Location
from autopatch.storage.stores.download import BLOCK
from autopatch.storage.stores.protocol import Object

MOST_AHEAD = 32  # files of one window
_MOST_GUESSES = 64  # of all windows. Each holds up to SMALL bytes of memory.
_MOST_BYTES, _MOST_OF_A_FILE = 128 * 2**20, 64 * 2**20
_LEAST_OF_A_FILE = 4 * SMALL  # less than this of a large file is not worth fetching ahead
_WASTE = 0.1  # of the bytes that the program has read
_FIRST_FILES, _FIRST_BYTES = 8, 16 * 2**20  # may be risked while that share is still less
_REQUEST = 4096  # the least that a file counts, so that wasted requests are bounded too
_TRUSTED_SECONDS, _RENEWED_SECONDS = 30, 20
_ABANDONED_OPENS = 64  # a window that has seen none of so many belongs to a loop that has ended
_IDLE_SECONDS = 2
_THREADS_FOR_A_FILE = 8


class Guess:
    def __init__(
        self, location: Location, window: "Window", turn: int, source: Any, ledger: "_Ledger", grant: int
    ) -> None:
        self.location, self.window, self.turn, self.source = location, window, turn, source
        self.ledger = ledger
        self.size = min(int(ledger.typical), grant)  # what it costs: at first what such files have cost
        self.is_used = False
        self.was_fresh = False
        self.started = 0.0
        self._grant = grant  # the bytes that it may fetch, unless that is less than a block
        self._opened: Opened | None = None
        self._fetching = threading.Lock()

    def start(self) -> None:
        """Or start again, to have the server confirm it once more."""
        if not self._fetching.locked():
            self.started, fetching = time.monotonic(), threading.Lock()
            fetching.acquire()
            if _submit(partial(self._fetch_and_release, fetching)):
                self._fetching = fetching  # only now, so that after Ctrl-C nobody waits for a fetch that never began

    def _fetch_and_release(self, fetching: "threading.Lock") -> None:
        try:
            with contextlib.suppress(OSError):  # the program asks for itself, if it wants the file, and is told then
                self._fetch()
        finally:
            fetching.release()

    def _fetch(self) -> None:
        is_read_whole = reader.is_read_whole.get(self.location.suffix)
        fresh = opening.if_fresh(self.location)
        self.was_fresh = bool(fresh)
        length = min(max(self._grant, BLOCK), SMALL) if is_read_whole else BLOCK
        self._opened = fresh or opening.confirmed(self.location, length, self._opened)
        version, first_bytes = self._opened[:2]
        self.size = max(len(first_bytes), _REQUEST)
        if not is_read_whole or self._opened.is_whole:
            return
        if opening.is_small(version):
            if version.size - self.size <= self.ledger.room():
                self.size = version.size
                self._opened = self._opened._replace(first_bytes=opening.whole(version, first_bytes))
        elif reader.is_admitted(version):
            self.size = max(min(version.size, self._grant), self.size)
            with Entry(version, first_bytes) as entry:
                entry.fetch(range(self.size), threads=_THREADS_FOR_A_FILE)

    def use(self) -> None:
        self.is_used = True
        self.window.ahead.discard(self)

    def result(self) -> Opened | None:
        """Waits for it. None if the fetch failed."""
        with self._fetching:
            opened = self._opened
        if opened and not opened.confirmation.holds(self.location, max(_TRUSTED_SECONDS, workspace.cache_ttl())):
            return opening.confirmed(self.location, known=opened)
        return opened


@dataclass
class _Ledger:
    """Of one kind of file, so that checkpoints neither pay for wrong guesses at samples nor stop the right ones."""

    used: int = 0
    wasted: int = 0
    typical: float = BLOCK  # what a file costs

    def room(self) -> int:
        """The bytes that may be risked now."""
        ahead = [each for each in list(guesses.values()) if not each.is_used]
        risked = max(_WASTE * self.used, min(_FIRST_FILES * self.typical, _FIRST_BYTES))
        room = risked - self.wasted - sum([each.size for each in ahead if each.ledger is self])
        return int(min(room, _MOST_BYTES - sum([each.size for each in ahead])))


guesses: dict[str, Guess] = {}  # by URL
_ledgers: defaultdict[str, _Ledger] = defaultdict(_Ledger)  # by suffix
_opens = 0


def _ledger_of(location: Location) -> _Ledger:
    suffix = location.suffix
    return _ledgers[suffix if suffix in _ledgers or len(_ledgers) < _MOST_GUESSES else ""]  # names may end in a number


class Window:
    """One plan's guesses. Each has a turn, by which the program should have opened it."""

    def __init__(self) -> None:
        self.ahead: set[Guess] = set()  # those that have not been opened yet
        self._last_open = _opens

    def add(self, location: Location, turn: int, trust: int, source: Any = None) -> bool:
        """False if there is no room for now. `trust` is how many may be ahead."""
        if known := guesses.get(url := location.url):
            known.turn = max(known.turn, turn) if known.window is self else known.turn
            return True
        if len(guesses) >= _MOST_GUESSES or len(self.ahead) >= min(trust, MOST_AHEAD):
            return False
        ledger = _ledger_of(location)
        if (room := ledger.room()) < min(typical := int(ledger.typical), _LEAST_OF_A_FILE):
            return False
        guesses[url] = guess = Guess(location, self, turn, source, ledger, min(room, 2 * typical, _MOST_OF_A_FILE))
        self.ahead.add(guess)
        guess.start()
        return True

    def move_to(self, turn: int) -> list[Guess]:
        """Drop the guesses of earlier turns. Returns those that were never opened."""
        self._last_open, missed, renewed = _opens, [], time.monotonic() - _RENEWED_SECONDS
        for guess in list(guesses.values()):
            if guess.window is not self:
                if _opens - guess.window._last_open > _ABANDONED_OPENS:
                    drop(guess)
            elif guess.turn < turn:
                drop(guess)
                missed += [] if guess.is_used else [guess]
            elif guess.started < renewed and not guess.is_used:  # side by side, and not each when it is opened
                guess.start()
        return missed

    def turn_of(self, url: str) -> int | None:
        return guess.turn if (guess := guesses.get(url)) and guess.window is self else None

    def clear(self, source: Any = None) -> None:
        for guess in list(guesses.values()):
            if guess.window is self and source in (None, guess.source):
                drop(guess)


def drop(guess: Guess) -> None:
    guess.window.ahead.discard(guess)
    if guesses.pop(guess.location.url, None) and not guess.is_used:
        guess.ledger.wasted += guess.size


def note_open(version: Object) -> None:
    global _opens
    is_read_whole, ledger = reader.is_read_whole.get(version.location.suffix), _ledger_of(version.location)
    cost = max(version.size if is_read_whole else min(version.size, BLOCK), _REQUEST)
    ledger.typical += (cost - ledger.typical) / (4 if ledger.used else 1)
    ledger.used += cost
    _opens += 1


_queue: SimpleQueue[Callable[[], None]] = SimpleQueue()
_idle: deque[None] = deque()  # an item for each thread that has no guess coming


def _submit(fetch: Callable[[], None]) -> bool:
    try:
        _idle.pop()
    except IndexError:
        if not threads.start("ahead", _serve, in_background=True):
            return False
    _queue.put(fetch)
    return True


def _serve() -> None:
    while True:
        try:
            _queue.get(timeout=_IDLE_SECONDS)()
            _idle.append(None)
        except Empty:
            with contextlib.suppress(IndexError):  # then a guess is on its way
                _idle.pop()
                return


def _after_fork() -> None:
    global _queue
    _queue = SimpleQueue()
    _ledgers.clear()
    for guess in list(guesses.values()):
        guess.window.ahead.clear()
    guesses.clear()
    _idle.clear()


forks.in_child(_after_fork)
