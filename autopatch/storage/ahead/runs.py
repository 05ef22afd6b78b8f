"""The plans for a loop that goes along a list: a folder's listing, a data set's own list, or a list of shards."""

import bisect
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from autopatch.base import forks
from autopatch.storage.ahead import templates
from autopatch.storage.ahead.templates import Fields
from autopatch.storage.ahead.window import MOST_AHEAD, Window
from autopatch.storage.location import Location, locate_url

_STEPS_TO_TRUST = 2  # equal ones, so three files
_MOST_RUNS = 8
_MOST_NAMES = 500_000  # in all listings
_LONGEST_STRIDE = 1024  # ranks times workers
_LONGEST_SEARCH = 20_000  # entries of one list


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
        elif step > 0 and position <= self._guessed_to and not step % self.stride:  # the loop leaves a few out
            self.steps //= 2
        elif step:
            self.stride, self.steps, self._guessed_to = max(step, 1), int(step > 0), position
            self.window.clear()
        self.window.move_to(position + 1)

    def fill(self) -> None:
        self._guessed_to = max(self._guessed_to, self.position)
        while self.steps >= _STEPS_TO_TRUST and (location := locate_url(self.url_at(self._guessed_to + self.stride))):
            if not self.window.add(location, self._guessed_to + self.stride, self.steps - _STEPS_TO_TRUST + 1):
                return
            self._guessed_to += self.stride


class Listings:
    """A run for each folder and suffix, because loops filter by suffix, and pair an image with its label."""

    def __init__(self) -> None:
        self._names: OrderedDict[str, list[str]] = OrderedDict()  # by the folder's URL
        self._count = 0
        self._runs: OrderedDict[tuple[str, str], tuple[Run, list[str]]] = OrderedDict()
        forks.in_child(self._runs.clear)

    def add(self, folder: Location, names: list[str]) -> None:
        """A program that lists again wants to see the present, so what was fetched along the old listing goes."""
        for key in [key for key in self._runs if key[0] == folder.url]:
            self._runs.pop(key)[0].window.clear()
        self._count -= len(self._names.pop(folder.url, ()))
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
            run = run or self._new_run(partial(_url_in, folder, names), position)
            run.move_to(position)
        if run:
            self._runs[key] = run, names
        if len(self._runs) > _MOST_RUNS:
            self._runs.popitem(last=False)[1][0].window.clear()
        return is_listed

    def fill(self) -> None:
        next(reversed(self._runs.values()))[0].fill()

    def _new_run(self, url_at: Callable[[int], str | None], position: int) -> Run:
        """A loop over many folders goes on in each as it has in the last."""
        run = Run(url_at, position)
        for last, names in self._runs.values():
            if last.position + last.stride >= len(names) and position < last.stride and last.steps > run.steps:
                run.stride, run.steps = last.stride, last.steps
        return run


def _url_in(folder: str, names: list[str], position: int) -> str | None:
    return f"{folder}/{names[position]}" if position < len(names) else None


class Lists:
    """For a data set that is iterated over. `find` gives its lists, each with the place from which to search it."""

    def __init__(self, find: Callable[[], Sequence[tuple[Fields, int]]]) -> None:
        self.is_searching = False  # a file was opened that no run expected
        self._find = find
        self._runs: list[Run] = []
        self._failures = self._rest = 0

    def follow(self, location: Location) -> bool:
        url = location.url
        for run in self._runs:
            if run.url_at(position := run.position + run.stride) == url or run.url_at(position := run.position) == url:
                run.move_to(position)
                self.is_searching = False
                return True
        self.is_searching = True
        self._rest = max(self._rest - 1, 0)
        if self._rest:
            return False
        self._failures += 1
        self._rest = 2 ** min(max(self._failures - _MOST_RUNS, 0), 12)
        for run in self._runs:
            places = range(run.position + 1, run.position + _LONGEST_STRIDE + 1)
            if position := next((each for each in places if run.url_at(each) == url), 0):
                run.move_to(position)
        self._runs = [*self._runs, *self._new_runs(url)][-_MOST_RUNS:]
        return any(run.steps and run.url_at(run.position) == url for run in self._runs)

    def fill(self) -> None:
        for run in self._runs:
            if run.steps > MOST_AHEAD:
                self._failures = 0
            run.fill()

    def _new_runs(self, url: str) -> Iterator[Run]:
        for fields, start in self._find():
            for name, first in fields.all(start).items():
                if type(first) is not str or fields.get(name, start + 1) in (first, None):  # no list of names
                    continue
                for position in range(start, start + _LONGEST_SEARCH):
                    if type(value := fields.get(name, position)) is not str:
                        break
                    if template := templates.holding(url, name, value):
                        if not any(run.position == position and run.url_at(position) == url for run in self._runs):
                            yield Run(partial(template.url, fields), position)
                        break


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
