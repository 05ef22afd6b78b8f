"""Work out as much of a path as the source spells out."""

import ast
import os
import re
from pathlib import PurePath

from autopatch.cli.scan.source import Source, Value
from autopatch.cli.scan.syntax import argument, dotted, keyword, last_name, string

UNKNOWN = "\0"  # stands for a part that only the running program knows

_JOINS = ("Path", "PurePath", "PosixPath", "pjoin", "opj")
_SAME_PLACE = {"str", "fspath", "expanduser", "abspath", "realpath", "normpath", "relpath"}
_SAME_PLACE |= {"resolve", "absolute", "as_posix"}
_FIELD = re.compile(r"\{[^{}]*\}|%[-+#0-9.]*(?:\(\w+\))?[a-z]")
_MAX_DEPTH = 10
# Names such as `data_dir` hold files too.
_FILE_SUFFIXES = (".txt", ".json", ".jsonl", ".csv", ".pt", ".pth", ".ckpt", ".bin", ".npy", ".pkl", ".png", ".log")


def spell(source: Source, node: Value | None, depth: int = 0) -> str:
    """The path that an expression gives. One that starts from `__file__` counts from the scanned folder."""

    def inner(part: Value | None) -> str:
        return spell(source, part, depth + 1)

    if depth > _MAX_DEPTH:
        return UNKNOWN
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id="__file__"):
            return os.path.join(".", source.file)
        case ast.Attribute(value=path, attr="parent"):
            return _parent(inner(path))
        case ast.Subscript(value=ast.Attribute(value=path, attr="parents"), slice=ast.Constant(value=int(index))):
            return _parent(inner(path), min(index, _MAX_DEPTH) + 1)
        case ast.Name() | ast.Attribute():
            return inner([None, *source.values(node)][-1])
        case ast.JoinedStr(values=parts):
            return "".join(map(inner, parts))
        case ast.FormattedValue(value=value) | ast.BoolOp(op=ast.Or(), values=[*_, value]):
            return inner(value)
        case ast.IfExp(body=first, orelse=second):
            return inner(second) if (text := inner(first)).startswith(UNKNOWN) else text
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return inner(left) + inner(right)
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return os.path.join(inner(left), inner(right))
        case ast.BinOp(left=template, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=template, attr="format")):
            return _FIELD.sub(UNKNOWN, inner(template))
        case ast.Call():
            return _spell_call(source, node, depth + 1)
    return UNKNOWN


def _spell_call(source: Source, call: ast.Call, depth: int) -> str:
    name = last_name(call.func)
    owner = call.func.value if isinstance(call.func, ast.Attribute) else None
    if name in _JOINS or name == "joinpath" or (name == "join" and (not owner or last_name(owner) in ("path", "osp"))):
        parts = [owner, *call.args] if name == "joinpath" else [*call.args]
        return os.path.join("", *(spell(source, each, depth) for each in parts))
    if name in _SAME_PLACE:
        return spell(source, call.args[0] if call.args else owner, depth)
    if name == "dirname":
        return _parent(spell(source, argument(call, 0, "p"), depth))
    if name == "getenv" or dotted(call.func).endswith("environ.get"):
        return "~" if string(argument(call, 0, "key")) == "HOME" else spell(source, argument(call, 1, "default"), depth)
    if name == "field":
        return spell(source, keyword(call, "default"), depth)
    return {"getcwd": ".", "cwd": ".", "home": "~"}.get(name, UNKNOWN)


def _parent(path: str, levels: int = 1) -> str:
    return UNKNOWN if UNKNOWN in path else os.path.normpath(os.path.join(path, *[".."] * levels))


def folder_of(path: str, names_folder: bool) -> str | None:
    """The deepest folder that is known to hold a path, or to be it. A relative one starts with a dot."""
    if UNKNOWN in path:
        folder = os.path.dirname(path.partition(UNKNOWN)[0])
        if not folder.strip("/."):
            return None
    elif path:
        suffix = "" if path.endswith("/") else PurePath(path).suffix
        is_file = suffix in _FILE_SUFFIXES if names_folder else suffix[1:2].isalpha()
        folder = os.path.dirname(path) if is_file else path
    else:
        return None
    folder = os.path.normpath(folder)
    return folder if folder.split("/")[0] in ("", ".", "..") or folder.startswith("~") else f"./{folder}"
