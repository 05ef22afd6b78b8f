"""Split a shell line into words and operators. The shell itself expands them, so each keeps its place in the line."""

import glob
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_VARIABLE = r"\$(?:\{(?:\$\{[^}]*\}|[^}])*\}|\w+|[@*])"
_EXPANSION = re.compile(r"\$\{?(\w+|[@*]|)(:?[-=+]|)(.*?)\}?", re.DOTALL)
_PART = re.compile(rf"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|{_VARIABLE}|[^\s'"\\|&;<>()]""", re.DOTALL)
_TOKEN = r"""(?P<blank>[ \t]+|\\\n|\#[^\n]*)
    |(?P<redirection>{both}\d?(?:<<|<>|>>|>\||[<>]&?))
    |(?P<operator>&&|\|\||[|&;()\n])
    |(?P<word>(?:{part})+)"""
_IN_DOUBLE_QUOTES = re.compile(rf"""\\([$`"\\])|{_VARIABLE}""")
_SUBSTITUTION = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\`$]|\$(?!\())*"|#(?<!\S#)[^\n]*|(\$[('"]|[`"]|[<>]\()""", re.S)
_WILDCARDS = ("*", "?", "[")


class TooRich(Exception):
    """Its text names what is not understood."""


class Token(NamedTuple):
    kind: str  # word, redirection or operator
    raw: str
    start: int
    end: int


def tokens(line: str, *, is_bash: bool) -> Iterator[Token]:
    if any(match[1] for match in _SUBSTITUTION.finditer(line)):
        raise TooRich("a substitution or an open quote")
    pattern = re.compile(_TOKEN.format(both="&>>?|" if is_bash else "", part=_PART.pattern), re.VERBOSE | re.DOTALL)
    position = 0
    while position < len(line):
        if not (match := pattern.match(line, position)):
            raise TooRich("an open quote")
        if match["redirection"] and match[0].endswith(("<<", "<>")):
            raise TooRich(f"`{match[0][-2:]}`")
        if not match["blank"]:
            yield Token(str(match.lastgroup), match[0], *match.span())
        position = match.end()


def value(word: str, variables: Mapping[str, str]) -> str:
    """What the shell will probably make of a word. This decides whether the runner is needed, and nothing else."""

    def expand(text: str) -> str:
        """What is to be cut off or replaced, as in `${NAME%/}`, stays."""
        match = _EXPANSION.fullmatch(text)
        assert match
        known, other = variables.get(match[1], ""), value(match[3], variables) if match[2] else ""
        return (known and other) if "+" in match[2] else (known or other)

    def of_part(part: str) -> str:
        if part[0] == '"':
            return _IN_DOUBLE_QUOTES.sub(lambda match: match[1] or expand(match[0]), part[1:-1])
        if part[0] == "$" and part != "$":
            return expand(part)
        return {"'": part[1:-1], "\\": part[1:]}.get(part[0], part)

    return "".join(map(of_part, _parts(word)))


def fields(word: str, variables: Mapping[str, str]) -> list[str]:
    """As `value`, but a variable without quotes may make several words."""
    text = value(word, variables)
    return text.split() if re.search(r"\s", _unquoted_values(word, variables)) else [text]


def is_pattern(word: str, variables: Mapping[str, str]) -> bool:
    return word != "[" and any(part in _WILDCARDS for part in (*_parts(word), *_unquoted_values(word, variables)))


def _unquoted_values(word: str, variables: Mapping[str, str]) -> str:
    return "".join(value(part, variables) for part in _parts(word) if part[0] == "$")


def as_pattern(word: str) -> str:
    """A word that the shell turns into a pattern for `glob`, without looking for matches itself."""

    def of_part(part: str) -> str:
        if part in _WILDCARDS:
            return "\\" + part
        if part[0] == "$":
            return f'"{part}"'
        if part[0] in "'\\" or (part[0] == '"' and "$" not in part):
            return shlex.quote(glob.escape(value(part, {})))
        return part

    return "".join(map(of_part, _parts(word)))


def _parts(word: str) -> list[str]:
    return _PART.findall(re.sub(r"^~(?=/|$)", "${HOME}", word))
