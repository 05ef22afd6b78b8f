"""The plans for a loop that goes along a list: a folder's listing, a data set's own list, or a list of shards."""

import bisect
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from autopatch.base import forks
from autopatch.storage.ahead import templates
from autopatch.storage.ahead.effort import Effort
from autopatch.storage.ahead.templates import Fields, Value
from autopatch.storage.ahead.window import MOST_AHEAD, Window
from autopatch.storage.location import Location, locate_url

_STEPS_TO_TRUST = 2  # equal ones, so three files
_MOST_RUNS, _MOST_MOVED = 8, 4
_MOST_NAMES = 500_000  # in all listings
_LONGEST_STRIDE = 1024  # ranks times workers
_MOST_LOOKS = 2000  # at entries, in one search of all lists


class Run:
    """Steps of one length along a list. They are longer than 1 where ranks or workers take turns."""

    def __init__(self, url_at: Callable[[int], str | None], position: int) -> None:
        self.url_at, self.position = url_at, position
        self.stride, self.steps = 1, 0
        self.window = Window()
        self._guessed_to = position

    def move_to(self, position: int) -> None:
        step, self.position = position - self.position, position
        if step == self.stride:
            self.steps = min(self.steps + 1, MOST_AHEAD + _STEPS_TO_TRUST)
        elif not step % self.stride and self._turn(step) > 0 and self._turn(position) <= self._turn(self._guessed_to):
            self.steps //= 2  # the loop leaves a few out
        elif step:
            self.stride, self.steps, self._guessed_to = step, 1, position
            self.window.clear()
        self.window.move_to(self._turn(position) + 1)

    def fill(self) -> None:
        self._guessed_to = max(self._guessed_to, self.position, key=self._turn)
        while self.steps >= _STEPS_TO_TRUST and (position := self._guessed_to + self.stride) >= 0:
            location, trust = locate_url(self.url_at(position)), self.steps - _STEPS_TO_TRUST + 1
            if not location or not self.window.add(location, self._turn(position), trust):
                return
            self._guessed_to = position

    def _turn(self, position: int) -> int:
        return position // self.stride


class Listings:
    """A run for each folder and suffix, because loops filter by suffix, and pair an image with its label.

    `derived` is the plan for files that no listing has, but that are named after the entries of one of the last.
    """

    def __init__(self) -> None:
        self._names: OrderedDict[str, list[str]] = OrderedDict()  # by the folder's URL
        self._count = 0
        self._runs: OrderedDict[tuple[str, str], tuple[Run, list[str]]] = OrderedDict()
        self._last: deque[tuple[Fields, int]] = deque(maxlen=2)
        self.derived = Lists(lambda: self._last)
        forks.in_child(self._runs.clear)
        forks.in_child(self.derived.clear)

    def add(self, folder: Location, names: list[str], folders: list[str]) -> None:
        """A program that lists again wants to see the present, so what was fetched along the old listing goes."""
        for key in [key for key in self._runs if key[0] == folder.url]:
            self._runs.pop(key)[0].window.clear()
        self._count -= len(self._names.pop(folder.url, ()))
        if len(names) + len(folders) > _STEPS_TO_TRUST + 1:
            self._last.appendleft((Names(sorted([*names, *folders][:_MOST_NAMES])), 0))
            self.derived.clear()
        if len(names) > _STEPS_TO_TRUST + 1:
            self._names[folder.url] = names = names[:_MOST_NAMES]
            self._count += len(names)
        while self._count > _MOST_NAMES:
            self._count -= len(self._names.popitem(last=False)[1])

    def follow(self, location: Location) -> bool:
        key = folder, suffix = location.url.rpartition("/")[0], location.suffix
        run, names = self._runs.pop(key, (None, []))
        names = names or sorted(name for name in self._names.get(folder, ()) if name.endswith(suffix))
        position = bisect.bisect_left(names, location.name)
        if is_listed := names[position : position + 1] == [location.name]:
            run = run or self._new_run(partial(_url_in, folder, names), position, suffix)
            run.move_to(position)
        if run:
            self._runs[key] = run, names
        if len(self._runs) > _MOST_RUNS:
            self._runs.popitem(last=False)[1][0].window.clear()
        return is_listed

    def fill(self) -> None:
        next(reversed(self._runs.values()))[0].fill()

    def _new_run(self, url_at: Callable[[int], str | None], position: int, suffix: str) -> Run:
        """A loop over many folders goes on in each as it has in the last."""
        run = Run(url_at, position)
        for last, names in (each for key, each in self._runs.items() if key[1] == suffix):
            if last.position + last.stride >= len(names) and position < last.stride and last.steps > run.steps:
                run.stride, run.steps = last.stride, last.steps
        return run


def _url_in(folder: str, names: list[str], position: int) -> str | None:
    return f"{folder}/{names[position]}" if position < len(names) else None


class Lists:
    """For files that are named after a list's entries. `find` gives the lists, each with the place to search from."""

    def __init__(self, find: Callable[[], Sequence[tuple[Fields, int]]]) -> None:
        self.is_searching = False  # a file was opened that no run expected
        self._find = find
        self._runs: list[Run] = []
        self._effort = Effort()

    def follow(self, location: Location) -> bool:
        url = location.url
        for run in self._runs:
            if run.url_at(run.position + run.stride) == url:
                run.move_to(run.position + run.stride)
        self.is_searching = all(run.url_at(run.position) != url for run in self._runs)
        if self.is_searching and self._effort.earn():
            with self._effort:
                self._search(url)
        return not self.is_searching

    def fill(self) -> None:
        for run in self._runs:
            run.fill()

    def clear(self) -> None:
        while self._runs:
            self._runs.pop().window.clear()

    def _search(self, url: str) -> None:
        """Further along a run that is under way, or else anywhere."""
        for run in sorted(self._runs, key=lambda run: -run.steps)[:_MOST_MOVED]:
            places = range(run.position + 1, run.position + _LONGEST_STRIDE + 1)
            if position := next((each for each in takewhile(run.url_at, places) if run.url_at(each) == url), 0):
                run.move_to(position)
                if run.steps >= _STEPS_TO_TRUST:
                    return
        here = {run.position for run in self._runs if run.url_at(run.position) == url}
        new = [run for run in self._new_runs(url) if run.position not in here][: _MOST_RUNS // 2]
        established = [run for run in self._runs if run.steps >= _STEPS_TO_TRUST][: _MOST_RUNS // 2]
        self._runs = list(dict.fromkeys([*established, *new, *self._runs]))[:_MOST_RUNS]

    def _new_runs(self, url: str) -> Iterator[Run]:
        """Text first, as a number fits by chance more easily."""
        for fields, start in self._find():
            firsts = {name: first for name, first in fields.all(start).items() if fields.get(name, start + 1) != first}
            for name in sorted(firsts, key=lambda name: type(firsts[name]) is not str):
                for position in range(start, start + max(_MOST_LOOKS // len(firsts), 2)):
                    if (value := fields.get(name, position)) is None:
                        break
                    if template := templates.holding(url, name, value):
                        yield Run(partial(template.url, fields), position)
                        break


class Names:
    """A listing as `Fields`."""

    def __init__(self, names: list[str]) -> None:
        self._names = names

    def all(self, index: object, *, indirect: bool = False) -> dict[Hashable, Value]:
        return {"name": value} if (value := self.get("name", index)) else {}

    def get(self, name: Hashable, index: object) -> Value | None:
        return self._names[index] if type(index) is int and 0 <= index < len(self._names) else None


class Announced:
    """For a library that says what it will open, in order."""

    def __init__(self) -> None:
        self._window = Window()
        self._coming: deque[tuple[int, Location]] = deque()
        self._turns = 0

    def add(self, location: Location) -> None:
        self._turns += 1
        self._coming.append((self._turns, location))
        if len(self._coming) > MOST_AHEAD:  # they are opened in some other way
            self._coming.popleft()

    def follow(self, location: Location) -> bool:
        turn = next((turn for turn, each in self._coming if each.url == location.url), 0)
        while self._coming and self._coming[0][0] <= turn:
            self._coming.popleft()
        if turn:
            self._window.move_to(turn + 1)
        return bool(turn)

    def fill(self) -> None:
        for turn, location in self._coming:
            if not self._window.add(location, turn, MOST_AHEAD):
                return
