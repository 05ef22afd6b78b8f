"""How a file's URL follows from a sample's fields, such as `s3://b/masks/{name without .jpg}.png`.

It is learnt from two samples. Where their URLs first differ, a field must differ in the same way.
"""

import re
from collections.abc import Hashable, Mapping
from typing import NamedTuple, Protocol

from autopatch.base.originals import os

_DIGITS = "0123456789"
_NUMBER = re.compile(r"[0-9]{1,18}")
_MOST_FIELDS = 6  # in one URL
_MOST_TRIED = 3  # of the fields that fit at one place


class Part(NamedTuple):
    """Which of several joined data sets a sample is in."""

    number: int


Value = str | int | Part


class Fields(Protocol):
    """What a data set holds for each index. A field's name says how to get to it. No call runs the program's code."""

    def all(self, index: object, *, indirect: bool = False) -> Mapping[Hashable, Value]:
        """indirect: also what is found by looking those up in the data set's other lists."""

    def get(self, name: Hashable, index: object) -> Value | None: ...


class Text(NamedTuple):
    """A field without the text that it starts and ends with."""

    name: Hashable
    before: str = ""
    after: str = ""
    drops_folders: bool = False

    def of(self, value: Value | None) -> str | None:
        if type(value) is not str:
            return None
        value = value.rpartition("/")[2] if self.drops_folders else value
        fits = value.startswith(self.before) and value.endswith(self.after)
        return value[len(self.before) : len(value) - len(self.after)] if fits else None


class Number(NamedTuple):
    name: Hashable
    offset: int = 0
    width: int = 0

    def of(self, value: Value | None) -> str | None:
        return None if (number := _number(value)) is None else str(number + self.offset).zfill(self.width)


def _number(value: Value | None) -> int | None:
    return int(value) if type(value) is int or (type(value) is str and _NUMBER.fullmatch(value)) else None


Piece = str | Text | Number


class Template(NamedTuple):
    pieces: tuple[Piece, ...]
    parts: tuple[tuple[Hashable, Value], ...] = ()  # it is known to hold only in these

    def url(self, fields: Fields, index: object) -> str | None:
        if any(fields.get(name, index) != part for name, part in self.parts):
            return None
        texts = [each if isinstance(each, str) else each.of(fields.get(each.name, index)) for each in self.pieces]
        return None if None in texts else "".join(texts)  # type: ignore[arg-type]


_Pair = tuple[str, str]
_Values = Mapping[Hashable, Value]


def learn(urls: _Pair, one: _Values, other: _Values) -> Template | None:
    """From a URL of each of two samples, and their fields."""
    differing = {name: (value, other[name]) for name, value in one.items() if other.get(name, value) != value}
    if urls[0] == urls[1] or not (pieces := _explain(urls, differing, _MOST_FIELDS)):
        return None
    alike = {name: value for name, value in one.items() if other.get(name) == value}
    parts = tuple((name, value) for name, value in alike.items() if isinstance(value, Part))
    # Both samples may happen to be of one class.
    folders: dict[str, Piece] = {value: Text(name) for name, value in alike.items() if type(value) is str and value}
    return Template(tuple(each for piece in pieces for each in _with_folders(piece, folders) if each), parts)


def _with_folders(piece: Piece, folders: Mapping[str, Piece]) -> list[Piece]:
    if isinstance(piece, str):
        for folder, field in folders.items():
            front, found, back = piece.rpartition(f"/{folder}/")
            if found:
                return [*_with_folders(front + "/", folders), field, *_with_folders("/" + back, folders)]
    return [piece]


class _Fit(NamedTuple):
    piece: Text | Number
    start: int  # the same in both URLs
    stops: tuple[int, int]

    @property
    def merit(self) -> tuple[bool, int, bool]:
        """A number with any offset fits too easily to be preferred."""
        is_plain = isinstance(self.piece, Text) or self.piece.offset in (0, 1)
        return is_plain, sum(self.stops) - 2 * self.start, isinstance(self.piece, Text)


def _explain(urls: _Pair, fields: Mapping[Hashable, tuple[Value, Value]], most: int) -> list[Piece] | None:
    if urls[0] == urls[1]:
        return [urls[0]]
    at, fits = _common_start(*urls), []
    for name, (one, other) in fields.items() if most else ():
        if type(one) is str and type(other) is str:
            fits += [_fit_text(urls, at, Text(name), (one, other))]
            if "/" in one:
                names = one.rpartition("/")[2], other.rpartition("/")[2]
                fits += [_fit_text(urls, at, Text(name, drops_folders=True), names)]
        if (first := _number(one)) is not None and (second := _number(other)) is not None:
            fits += [_fit_number(urls, at, name, (first, second))]
    for fit in sorted(filter(None, fits), key=lambda fit: fit.merit, reverse=True)[:_MOST_TRIED]:
        if rest := _explain((urls[0][fit.stops[0] :], urls[1][fit.stops[1] :]), fields, most - 1):
            return [urls[0][: fit.start], fit.piece, *rest]
    return None


def _fit_text(urls: _Pair, at: int, text: Text, values: _Pair) -> _Fit | None:
    """What differs in the values must be in the URLs `at` that place. The piece takes in as much around it as fits."""
    front = _common_start(*values)
    rests = values[0][front:], values[1][front:]
    same_end = _common_start(rests[0][::-1], rests[1][::-1])
    after = min(_common_start(rest, url[at:]) - len(rest) for rest, url in zip(rests, urls, strict=True))
    if values[0] == values[1] or -after > same_end:
        return None
    taken = _common_start(values[0][:front][::-1], urls[0][:at][::-1])
    piece = text._replace(before=values[0][: front - taken], after=rests[0][len(rests[0]) + after :])
    return _Fit(piece, at - taken, (at + len(rests[0]) + after, at + len(rests[1]) + after))


def _fit_number(urls: _Pair, at: int, name: Hashable, values: tuple[int, int]) -> _Fit | None:
    start = len(urls[0][:at].rstrip(_DIGITS))
    one, other = (_NUMBER.match(url, start) for url in urls)
    if not (one and other) or (offset := int(one[0]) - values[0]) != int(other[0]) - values[1]:
        return None
    width = max((len(each[0]) for each in (one, other) if each[0].startswith("0")), default=0)
    piece = Number(name, offset, width)
    fits = (piece.of(values[0]), piece.of(values[1])) == (one[0], other[0])
    return _Fit(piece, start, (one.end(), other.end())) if fits else None


def _common_start(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))


def holding(url: str, name: Hashable, value: Value | None) -> Template | None:
    """From one URL, if the value is a number in the file's name, or names the file or a folder above it."""
    if type(value) is int:
        for digits in _NUMBER.finditer(url, url.rfind("/")):
            if int(digits[0]) == value:
                width = len(digits[0]) if digits[0].startswith("0") else 0
                return Template((url[: digits.start()], Number(name, width=width), url[digits.end() :]))
    elif type(value) is str:
        for kept in (value, os.path.splitext(value)[0]):
            last = kept.rpartition("/")[2]
            stop = (at := url.rfind("/" + last) if last else -1) + 1 + len(last)
            if at >= 0 and not url[stop : stop + 1].isalnum():
                taken = _common_start(kept[::-1], url[:stop][::-1])
                text = Text(name, before=kept[: len(kept) - taken], after=value[len(kept) :])
                return Template((url[: stop - taken], text, url[stop:]))
    return None
