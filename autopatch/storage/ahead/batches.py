"""The plan for a data set that is read by index: learn each file of a sample, and guess those of the coming ones."""

from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from autopatch.storage.ahead import templates
from autopatch.storage.ahead.effort import Effort
from autopatch.storage.ahead.templates import Fields, Template, Value
from autopatch.storage.ahead.window import MOST_AHEAD, Window
from autopatch.storage.location import Location, locate_url

_MOST_RULES = 64
_SAMPLES_KEPT, _MOST_PAIRS = 8, 12
_FIRST_TRUST, _PRICE_OF_A_MISS = 2, 8  # a hit earns 1
_LONGEST_REST = 1024


@dataclass(eq=False)
class _Rule:
    template: Template
    trust: int = _FIRST_TRUST  # how many of its guesses may be ahead


@dataclass
class _Sample:
    turn: int
    index: object
    files: list[tuple[str, _Rule | None]] = field(default_factory=list)  # the URL, and the rule that knew it
    fields: dict[bool, Mapping[Hashable, Value]] = field(default_factory=dict)  # by whether they are indirect


class Batches:
    """Samples are numbered in the order of their use. That number is the turn of their files."""

    def __init__(self, fields: Fields) -> None:
        self.window = Window()
        self.position: int | None = None  # in the batch, of the sample that is being read, if that can be seen
        self._fields = fields
        self._rules: list[_Rule] = []
        self._indices: Sequence[object] = ()  # this batch's, and any that are known to follow
        self._first = self._length = self._turn = 0
        self._opens, self._opens_per_sample = 0, 1  # for when the position cannot be seen
        self._was_blind = False
        self._samples: deque[_Sample] = deque(maxlen=_SAMPLES_KEPT)
        self._next_turn = 0  # to make guesses for
        self._waiting: deque[tuple[Location, int, _Rule]] = deque()  # for room in the window
        self._effort = Effort()
        self._lost_rules = self._rest = 0  # no learning during a rest, which counts opens

    def begin(self, indices: Sequence[object], coming: Sequence[object]) -> None:
        expected, self._indices = self._indices[self._length :], [*indices, *coming]
        self._first, self._length, self._opens = self._first + self._length, len(indices), 0
        if self._rules:
            if any(one != other for one, other in zip(expected, self._indices, strict=False)):
                self._guess_anew(self._first)
                self.window.clear()
            self._move_to(self._first)

    def end(self) -> None:
        opens_per_sample = max(self._opens // self._length, 1)
        if self._was_blind and opens_per_sample != self._opens_per_sample:  # so files were put with the wrong samples
            self._samples.clear()
            self._effort = Effort()
        self._opens_per_sample, self._was_blind = opens_per_sample, False
        if self._rules:
            self._move_to(self._first + self._length)

    def skip(self) -> None:
        """An open that needs no plan."""
        self._opens += 1

    def follow(self, location: Location) -> bool:
        url, position = location.url, self.position
        if position is None:
            self._was_blind = True
            position = min(self._opens // self._opens_per_sample, self._length - 1)
        self._opens += 1
        rules = self._rules_that_give(url, position)
        if not rules and self.position is None and (turn := self.window.turn_of(url)) is not None:
            rules = self._rules_that_give(url, position := min(turn - self._first, self._length - 1))
        self._move_to(self._first + position)
        for rule in rules:
            rule.trust = min(rule.trust + 1, MOST_AHEAD)
        if not self._samples or self._samples[-1].turn != self._first + position:
            self._samples.append(_Sample(self._first + position, self._indices[position]))
        sample = self._samples[-1]
        found = rules[0] if rules else self._learn(sample, url)
        if len(sample.files) < _MOST_RULES:
            sample.files.append((url, found))
        return bool(found)

    def fill(self) -> None:
        trust = sum(rule.trust for rule in self._rules)
        while self._rules and (self._waiting or self._guess_next()):
            location, turn, rule = self._waiting[0]
            if turn >= self._turn and rule in self._rules and not self.window.add(location, turn, trust, rule):
                return
            self._waiting.popleft()

    def _guess_next(self) -> bool:
        """False if no further sample is known."""
        self._next_turn = max(self._next_turn, self._turn + (self._opens > 0))
        while not self._waiting and self._next_turn - self._first < len(self._indices):
            for rule in self._rules:
                url = rule.template.url(self._fields, self._indices[self._next_turn - self._first])
                if (location := locate_url(url)) and location.key and not location.is_web:
                    self._waiting.append((location, self._next_turn, rule))
            self._next_turn += 1
        return bool(self._waiting)

    def _guess_anew(self, turn: int) -> None:
        self._next_turn = turn
        self._waiting.clear()

    def _rules_that_give(self, url: str, position: int) -> list[_Rule]:
        return [rule for rule in self._rules if rule.template.url(self._fields, self._indices[position]) == url]

    def _move_to(self, turn: int) -> None:
        self._turn = max(self._turn, turn)
        for guess in self.window.move_to(self._turn):
            guess.source.trust -= _PRICE_OF_A_MISS
            if guess.source.trust <= 0 and guess.source in self._rules:
                self._forget(guess.source)
                self._lost_rules += 1
                self._rest = min(4**self._lost_rules, _LONGEST_REST)

    def _forget(self, rule: _Rule) -> None:
        self._rules.remove(rule)
        self.window.clear(rule)

    def _learn(self, sample: _Sample, url: str) -> _Rule | None:
        self._rest = max(self._rest - 1, 0)
        if not self._effort.earn() or self._rest:
            return None
        with self._effort:
            for indirect, (earlier, earlier_url, old) in product((False, True), self._to_compare_with(sample)):
                if not indirect or earlier is self._samples[-2]:  # finding those is dear
                    values = self._values(earlier, indirect), self._values(sample, indirect)
                    if template := templates.learn((earlier_url, url), *values):
                        return self._adopt(_Rule(template), old, sample)
        return None

    def _to_compare_with(self, sample: _Sample) -> list[tuple[_Sample, str, _Rule | None]]:
        """Files of earlier samples, first those that were opened at the same point in theirs."""
        earlier = [each for each in reversed(self._samples) if each is not sample]
        files = [(abs(at - len(sample.files)), each, *file) for each in earlier for at, file in enumerate(each.files)]
        return [each[1:] for each in sorted(files, key=lambda each: each[0])[:_MOST_PAIRS]]

    def _values(self, sample: _Sample, indirect: bool) -> Mapping[Hashable, Value]:
        if indirect not in sample.fields:
            sample.fields[indirect] = self._fields.all(sample.index, indirect=indirect)
        return sample.fields[indirect]

    def _adopt(self, rule: _Rule, old: _Rule | None, sample: _Sample) -> _Rule:
        """`old` knew the earlier of the two files. If it has another name for this one, it was too narrow."""
        if old in self._rules and old.template.url(self._fields, sample.index):
            rule.trust = old.trust
            self._forget(old)
        if len(self._rules) >= _MOST_RULES:
            self._forget(self._rules[0])
        self._rules.append(rule)
        self._guess_anew(self._turn)
        return rule
