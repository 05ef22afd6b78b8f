"""A parsed file, with the means to find nodes in it and to follow its variables."""

import ast
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property

from autopatch.cli.scan.findings import Finding, Kind, Level
from autopatch.cli.scan.syntax import FUNCTIONS, dotted, statements

Value = ast.expr | ast.arg  # what was assigned, or the parameter that brought it
_Assignments = dict[str, list[tuple[ast.stmt, Value]]]
_LEAVES = (ast.Name, ast.Constant, ast.Import, ast.ImportFrom)
_SCOPES = (*FUNCTIONS, ast.ClassDef)


class Source:
    def __init__(self, file: str, text: str, tree: ast.Module, cells: dict[int, int] | None = None) -> None:
        """`cells` has the first line of each cell of a notebook."""
        self.file, self.tree = file, tree
        self._lower_case, self._cells = text.lower(), cells or {}
        self._parents: dict[ast.AST, ast.AST] = {}
        self._assignments: dict[ast.AST, _Assignments] = {}

    def mentions(self, *words: str) -> bool:
        return any(word in self._lower_case for word in words)

    def near(self, words: Iterable[str]) -> Iterator[ast.AST]:
        """The nodes that span a line with one of the words, in any letter case.

        To visit every node would take longer than to parse the file.
        """
        lines = sorted({line for word in words for line in self._lines_with(word.lower())})
        pending: list[ast.AST] = [self.tree] if lines else []
        while pending:
            node = pending.pop()
            yield node
            if isinstance(node, _LEAVES):
                continue
            for child in ast.iter_child_nodes(node):
                if _spans_any(child, lines):
                    self._parents[child] = node
                    pending.append(child)

    def _lines_with(self, word: str) -> Iterator[int]:
        text, line, start = self._lower_case, 1, 0
        while (position := text.find(word, start)) >= 0:
            line += text.count("\n", start, position)
            yield line
            start = position + len(word)

    def parent(self, node: ast.AST) -> ast.AST | None:
        """Of a node that `near` gave."""
        return self._parents.get(node)

    def ancestry(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each child with its parent, from a node that `near` gave up to the module."""
        while parent := self._parents.get(node):
            yield node, parent
            node = parent

    def values(self, variable: ast.expr) -> list[Value]:
        """What a name, or an attribute such as `self.device`, may hold where it is read. The latest comes last."""
        name, scopes = dotted(variable), self._scopes_at(variable.lineno)
        if not name:
            return []
        for scope in scopes:
            if isinstance(scope, ast.ClassDef) and scope is not scopes[0]:
                members = [scope, *(each for each in scope.body if isinstance(each, FUNCTIONS))]
                found = [each for member in members for each in self._assigned(member).get(name, ())]
                found = found if name.startswith("self.") else []
            else:
                found = self._assigned(scope).get(name, [])
            if scope is scopes[0]:
                found = _reaching(found, scope, variable.lineno)
            if found:
                return [value for _, value in found]
        return []

    def _scopes_at(self, line: int) -> list[ast.AST]:
        """From the innermost."""
        inner = [each for each in self._definitions if each.lineno <= line <= (each.end_lineno or 0)]
        return [*reversed(inner), self.tree]

    @cached_property
    def _definitions(self) -> list[ast.stmt]:
        found = [each for each in statements(self.tree) if isinstance(each, _SCOPES)]
        for scope in found:  # which grows, so that inner ones follow those that hold them
            found += [each for each in statements(scope) if isinstance(each, _SCOPES)]
        return [*found]

    def _assigned(self, scope: ast.AST) -> _Assignments:
        if scope not in self._assignments:
            found = self._assignments[scope] = {}
            for statement, name, value in _bindings(scope):
                found.setdefault(name, []).append((statement, value))
        return self._assignments[scope]

    def finding(self, kind: Kind, level: Level, line: int, subject: str, detail: str) -> Finding:
        cell = max((number for number, first in self._cells.items() if first <= line), default=None)
        return Finding(kind, level, self.file, line - self._cells[cell] + 1 if cell else line, subject, detail, cell)


def _spans_any(node: ast.AST, lines: list[int]) -> bool:
    last = getattr(node, "end_lineno", None)
    if last is None:  # a list of parameters or the like, which has no place of its own; or an operator
        return bool(node._fields)
    decorators = getattr(node, "decorator_list", None)
    index = bisect_left(lines, (decorators[0] if decorators else node).lineno)  # type: ignore[union-attr]
    return index < len(lines) and lines[index] <= last


def _bindings(scope: ast.AST) -> Iterator[tuple[ast.stmt, str, Value]]:
    if isinstance(scope, FUNCTIONS):
        for parameter in (*scope.args.posonlyargs, *scope.args.args, *scope.args.kwonlyargs):
            yield scope, parameter.arg, parameter
    for statement in statements(scope):
        if isinstance(statement, ast.AnnAssign) and statement.value:
            yield statement, dotted(statement.target), statement.value
        elif isinstance(statement, ast.Assign):
            for target in statement.targets:
                if isinstance(target, ast.Tuple) and isinstance(statement.value, ast.Tuple):
                    for each, value in zip(target.elts, statement.value.elts, strict=False):
                        yield statement, dotted(each), value
                else:
                    yield statement, dotted(target), statement.value


def _reaching(found: list[tuple[ast.stmt, Value]], scope: ast.AST, line: int) -> list[tuple[ast.stmt, Value]]:
    """The assignments above a line, back to the last one that always runs."""
    reaching: list[tuple[ast.stmt, Value]] = []
    for statement, value in reversed(found):
        if statement is scope or (statement.end_lineno or 0) < line:
            reaching.append((statement, value))
            if statement in getattr(scope, "body", ()):
                break
    return reaching[::-1]
