"""The file names in a statement for DuckDB. Any other string is data, and stays as it is."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)|(?P<string>'(?:[^']|'')*')|(?P<name>"(?:[^"]|"")*")|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$|\w+|\S""",
    re.DOTALL,
)
_READER = re.compile(r"read_\w+|parquet_\w+|sniff_csv|glob")
_TAKE_FROM = ("extract", "overlay", "substring", "trim")  # functions with that word among their arguments
_AFTER_FROM = {
    "except", "group", "having", "intersect", "limit", "order", "qualify", "returning", "select", "set", "to", "union",
    "values", "where", "window",
}  # fmt: skip
_ATTACH = {"attach", "or", "replace", "database", "if", "not", "exists"}
_SUFFIX = re.compile(r"\.(?:parquet|[ct]sv|json|jsonl|ndjson)(?:\.gz|\.zst)?.$", re.IGNORECASE)


class Use(Enum):
    READ = auto()
    WRITE = auto()
    ATTACH = auto()


@dataclass
class _Bracket:
    call: str  # the word before it
    is_in_from: bool = False


def with_file_names(sql: str, rename: Callable[[str, Use], str]) -> str:
    words: list[str] = []  # of this statement so far
    brackets = [_Bracket("")]  # those that are open, after one for the statement itself

    def visit(token: re.Match[str]) -> str:
        text, word, inside = token[0], token[0].lower(), brackets[-1]
        if token["comment"]:
            return text
        if (token["string"] or token["name"]) and words:
            if use := _use_of(text, words, brackets):
                quote = text[0]
                text = quote + rename(text[1:-1].replace(quote * 2, quote), use).replace(quote, quote * 2) + quote
        elif text == "(":
            brackets.append(_Bracket(words[-1] if words else ""))
        elif text in ("[", "{"):  # only a reader's first argument is a list of files
            brackets.append(_Bracket("[files" if words[-1:] == ["("] and _READER.fullmatch(inside.call) else text))
        elif text in (")", "]", "}") and len(brackets) > 1:
            brackets.pop()
        elif word == "from" and inside.call not in _TAKE_FROM and words[-1:] != ["distinct"]:
            inside.is_in_from = True
        elif word in _AFTER_FROM or text == ";":
            inside.is_in_from = False
        words.append(word)
        if text == ";":
            words.clear()
        return text

    return _TOKEN.sub(visit, sql)


def _use_of(text: str, words: list[str], brackets: list[_Bracket]) -> Use | None:
    inside = brackets[-1]
    if inside.is_in_from and words[-1] in ("from", "join", ",") and words[-2:] != ["distinct", "from"]:
        is_file = "." in text if text[0] == "'" else _SUFFIX.search(text)  # or else it is a table's name
        return Use.READ if is_file else None
    if text[0] != "'":
        return None
    if words[0] == "attach" and _ATTACH.issuperset(words):
        return Use.ATTACH
    if len(brackets) == 1 and words[0] in ("copy", "export") and words[-1] in ("to", "database"):
        return Use.WRITE
    if inside.call == "[files":
        return Use.READ if words[-1] in ("[", ",") else None
    is_read = words == ["import", "database"] or (words[-1] == "(" and _READER.fullmatch(inside.call))
    return Use.READ if is_read else None
