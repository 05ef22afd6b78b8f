"""The file names in a statement for DuckDB. Any other string is data, and stays as it is."""

import re
from collections.abc import Callable

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)|(?P<string>'(?:[^']|'')*')|"(?:[^"]|"")*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$|\w+|\S""",
    re.DOTALL,
)
_READER = re.compile(r"read_\w+|parquet_\w+|sniff_csv|glob")
_TAKE_FROM = ("extract", "overlay", "substring", "trim")  # functions with that word among their arguments


def with_file_names(sql: str, rename: Callable[[str, bool], str]) -> str:
    """`rename` is given each name, and whether it is written to."""
    words: list[str] = []  # of this statement so far
    calls: list[str] = []  # the word before each open bracket

    def visit(token: re.Match[str]) -> str:
        text = token[0]
        if token["comment"]:
            return text
        if token["string"] and words:
            is_target = not calls and words[0] in ("copy", "export") and words[-1] in ("to", "database")
            if is_target or _is_source(text, words, calls[-1] if calls else ""):
                name = rename(text[1:-1].replace("''", "'"), is_target)
                text = "'" + name.replace("'", "''") + "'"
        elif text == "(":
            calls.append(words[-1] if words else "")
        elif text == "[":  # only a reader's first argument is a list of files
            calls.append("[files" if words[-1:] == ["("] and _READER.fullmatch(calls[-1]) else "[")
        elif text in (")", "]"):
            del calls[-1:]
        words.append(text.lower())
        if text == ";":
            words.clear()
        return text

    return _TOKEN.sub(visit, sql)


def _is_source(text: str, words: list[str], call: str) -> bool:
    if words[-1] in ("from", "join"):  # without a suffix it is a table's name
        return "." in text and call not in _TAKE_FROM and words[-2:] != ["distinct", "from"]
    if call == "[files":
        return words[-1] in ("[", ",")
    return words == ["import", "database"] or (words[-1] == "(" and bool(_READER.fullmatch(call)))
