"""The guesses that are being fetched or wait to be opened, within a budget for what may turn out to be wasted."""

import contextlib
import threading
import time
from collections import deque
from dataclasses import dataclass, field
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
    def __init__(self, location: Location, window: "Window", turn: int, source: Any, size: int, grant: int) -> None:
        self.location, self.window, self.turn, self.source = location, window, turn, source
        self.size = size  # what it costs: at first what such files have cost
        self.is_used = False
        self.was_fresh = False
        self.started = 0.0
        self._grant = grant  # the most that may be fetched of a large file
        self._opened: Opened | None = None
        self._fetching = threading.Lock()

    def start(self) -> None:
        """Or start again, to have the server confirm it once more."""
        if self._fetching.acquire(blocking=False):
            self.started = time.monotonic()
            if not _submit(self):
                self._fetching.release()

    def fetch(self) -> None:
        try:
            with contextlib.suppress(OSError):  # the program asks for itself, if it wants the file, and is told then
                self._fetch()
        finally:
            self._fetching.release()

    def _fetch(self) -> None:
        is_read_whole = reader.is_read_whole.get(self.location.suffix)
        fresh = opening.if_fresh(self.location)
        self.was_fresh = bool(fresh)
        self._opened = fresh or opening.confirmed(self.location, SMALL if is_read_whole else BLOCK, self._opened)
        version, first_bytes = self._opened[:2]
        self.size = max(len(first_bytes), _REQUEST)
        if is_read_whole and not opening.is_small(version) and reader.is_admitted(version):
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
    opens: int = 0
    used: int = 0
    wasted: int = 0
    typical: dict[str, float] = field(default_factory=dict)  # what a file costs, by suffix


guesses: dict[str, Guess] = {}  # by URL
_ledger = _Ledger()


class Window:
    """One plan's guesses. Each has a turn, by which the program should have opened it."""

    def __init__(self) -> None:
        self.ahead: set[Guess] = set()  # those that have not been opened yet
        self._last_open = _ledger.opens

    def add(self, location: Location, turn: int, trust: int, source: Any = None) -> bool:
        """False if there is no room for now. `trust` is how many may be ahead."""
        if known := guesses.get(url := location.url):
            known.turn = max(known.turn, turn) if known.window is self else known.turn
            return True
        if len(guesses) >= _MOST_GUESSES or len(self.ahead) >= min(trust, MOST_AHEAD):
            return False
        typical = int(_ledger.typical.get(location.suffix, BLOCK))
        risked = max(int(_WASTE * _ledger.used), min(_FIRST_FILES * typical, _FIRST_BYTES))
        room = min(risked - _ledger.wasted, _MOST_BYTES) - sum(
            [each.size for each in list(guesses.values()) if not each.is_used]
        )
        if room < min(typical, _LEAST_OF_A_FILE):
            return False
        grant = min(room, 2 * typical, _MOST_OF_A_FILE)
        guesses[url] = guess = Guess(location, self, turn, source, min(typical, grant), grant)
        self.ahead.add(guess)
        guess.start()
        return True

    def move_to(self, turn: float) -> list[Guess]:
        """Drop the guesses of earlier turns. Returns those that were never opened."""
        self._last_open, missed, renewed = _ledger.opens, [], time.monotonic() - _RENEWED_SECONDS
        for guess in list(guesses.values()):
            if guess.window is not self:
                if _ledger.opens - guess.window._last_open > _ABANDONED_OPENS:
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
        _ledger.wasted += guess.size


def note_open(version: Object) -> None:
    suffix = version.location.suffix
    cost = max(version.size if reader.is_read_whole.get(suffix) else min(version.size, BLOCK), _REQUEST)
    _ledger.opens += 1
    _ledger.used += cost
    if len(_ledger.typical) > _MOST_GUESSES:  # names that end in a number
        _ledger.typical.clear()
    before = _ledger.typical.get(suffix, cost)
    _ledger.typical[suffix] = before + (cost - before) / 4


_queue: SimpleQueue[Guess] = SimpleQueue()
_idle: deque[None] = deque()  # an item for each thread that has no guess coming


def _submit(guess: Guess) -> bool:
    try:
        _idle.pop()
    except IndexError:
        if not threads.start("ahead", _serve, in_background=True):
            return False
    _queue.put(guess)
    return True


def _serve() -> None:
    while True:
        try:
            _queue.get(timeout=_IDLE_SECONDS).fetch()
            _idle.append(None)
        except Empty:
            with contextlib.suppress(IndexError):  # then a guess is on its way
                _idle.pop()
                return


def _after_fork() -> None:
    global _ledger, _queue
    _ledger, _queue = _Ledger(), SimpleQueue()
    for guess in list(guesses.values()):
        guess.window.ahead.clear()
    guesses.clear()
    _idle.clear()


forks.in_child(_after_fork)
