"""Find the paths among a real program's arguments, without having to know all its options."""

from collections.abc import Collection, Iterator
from typing import NamedTuple


class Argument(NamedTuple):
    option: str  # such as `-f` or `--file`; empty for an operand
    value: str
    at: int  # the position of the word that ends in the value

    def replace(self, words: list[str], value: str) -> None:
        words[self.at] = words[self.at].removesuffix(self.value) + value


def scan(words: list[str], letters: str = "", names: Collection[str] = ()) -> Iterator[Argument]:
    """`letters` and `names` are the short and the long options that take a value."""
    numbered = enumerate(list(words))
    for at, word in numbered:
        if word == "--":
            yield from (Argument("", word, at) for at, word in numbered)
        elif word == "-" or not word.startswith("-"):
            yield Argument("", word, at)
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            if name[2:] in names and not equals:
                at, value = next(numbered, (at, ""))
            yield Argument(name, value, at)
        else:
            for position, letter in enumerate(word[1:], 2):
                if letter in letters:
                    at, value = (at, word[position:]) if word[position:] else next(numbered, (at, ""))
                    yield Argument(f"-{letter}", value, at)
                    break
                yield Argument(f"-{letter}", "", at)


def operands(found: list[Argument]) -> list[Argument]:
    """Those that may be paths."""
    return [each for each in found if not each.option and each.value not in ("", "-")]


def has(found: list[Argument], *options: str) -> bool:
    return any(each.option in options for each in found)
