"""Parse a script or a notebook, or say why that cannot be done."""

import ast
import json
import os
import platform
import re
import stat
import symtable
import sys
import warnings

from autopatch.cli.scan.findings import Finding, skipped
from autopatch.cli.scan.source import Source

# A syntax tree takes up to some hundred times the memory of its text. A notebook is mostly output, which is not parsed.
_MAX_CODE_BYTES = 2_000_000
_MAX_NOTEBOOK_BYTES = 100_000_000
_SAFE_LENGTH = 50_000
_MAGIC = re.compile(r"^([ \t]*)(?:(?:[\w, ]+= *)?[!%](?:.*\\\n)*.*|[\w.]+\?+|(?:pip|cd|ls) .*)$", re.MULTILINE)
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")


def read(root: str, file: str) -> tuple[Source | None, list[Finding]]:
    """The code, and what had to be skipped."""
    path, is_notebook = os.path.join(root, file), file.endswith(".ipynb")
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # opening a FIFO would wait for ever
            return None, [skipped(file, "not a regular file")]
        if status.st_size > (limit := _MAX_NOTEBOOK_BYTES if is_notebook else _MAX_CODE_BYTES):
            return None, [skipped(file, f"larger than {limit // 1_000_000} MB")]
        with open(path, "rb") as stream:
            content = stream.read()
        if is_notebook:
            return _notebook(file, content)
        # The parser knows the encoding. The text is only searched for ASCII words, so any decoding does for it.
        return Source(file, _unix_lines(content.decode("latin-1")), _parse(content)), []
    except OSError as error:
        return None, [skipped(file, f"cannot be read: {error.strerror}")]
    except SyntaxError as error:
        return None, [_not_parsed(file, error)]


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str | bytes) -> ast.Module:
    """Whatever is wrong with the text, the error is a SyntaxError."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as of an invalid escape, which is not ours to report
            if sys.version_info < (3, 11) and len(text) > _SAFE_LENGTH:
                symtable.symtable(text, "", "exec")  # raises at a depth at which ast.parse would crash
            return ast.parse(text)
    except ValueError as error:  # a null byte, or an undecodable one
        raise SyntaxError(str(error)) from None
    except (RecursionError, MemoryError):
        raise SyntaxError("nested too deeply") from None


def _not_parsed(file: str, error: SyntaxError, cell: int | None = None) -> Finding:
    reason = f"does not parse in Python {platform.python_version()}: {error.msg}"
    return skipped(file, reason, error.lineno or None, cell)


def _notebook(file: str, content: bytes) -> tuple[Source | None, list[Finding]]:
    """Its cells of Python as one module."""
    try:
        cells = enumerate(json.loads(content)["cells"], 1)
        code = {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, LookupError, TypeError, RecursionError):
        return None, [skipped(file, "not a notebook of format 4")]
    if sum(map(len, code.values())) > _MAX_CODE_BYTES:
        return None, [skipped(file, f"larger than {_MAX_CODE_BYTES // 1_000_000} MB")]
    text, first_lines, bad = "", {}, []
    for number, cell in code.items():
        try:
            python = _without_magics(_unix_lines(cell))
        except SyntaxError as error:
            bad.append(_not_parsed(file, error, number))
            continue
        first_lines[number] = text.count("\n") + 1
        text += python + "\n"
    return Source(file, text, _parse(text), first_lines), bad


def _without_magics(cell: str) -> str:
    if _OTHER_LANGUAGE.match(cell):
        return ""
    try:
        _parse(cell)  # first as it is, because a line of Python can start with % or != too
    except SyntaxError:
        cell = _MAGIC.sub(lambda magic: f"{magic[1]}pass" + "\n" * magic[0].count("\n"), cell)
        _parse(cell)
    return cell
