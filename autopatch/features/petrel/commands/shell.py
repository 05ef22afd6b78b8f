"""Put the runner in front of those commands of a shell line that need it. The rest of the line stays as it is."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from autopatch.features.petrel.commands import playlists, programs, syntax
from autopatch.features.petrel.commands.syntax import Token, TooRich
from autopatch.storage.location import locate_bucket

PATTERN = "autopatch-pattern:"  # marks a word whose wildcards the runner is to expand
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_LEADING = ("!", "{", "do", "elif", "else", "exec", "if", "then", "time", "until", "while")
_CLOSING = ("}", "done", "fi")
_NOT_UNDERSTOOD = ("[[", "alias", "case", "eval", "for", "function", "pushd", "select")
_CHANGE_THE_SHELL = (".", "cd", "export", "read", "set", "source", "trap", "umask")


class _Command(NamedTuple):
    leading: list[Token]  # keywords and assignments
    words: list[Token]
    redirections: list[tuple[Token, Token]]
    before: str  # the operators around it
    after: str


class Line:
    """`named` collects the paths that the runner will be given."""

    def __init__(self, text: str, is_bash: bool, cwd: str, variables: Mapping[str, str]) -> None:
        self.named: list[str] = []
        self.warnings: list[str] = []
        self._given = variables
        self._text, self._cwd, self._variables = text, cwd, dict(variables)
        self._tokens = list(syntax.tokens(text, is_bash=is_bash))
        self._has_state = False  # that another shell would lack
        self._has_links = False

    def rewritten(self, runner: str) -> str:
        pieces, position, outer = [], 0, []
        for command in _commands(self._tokens):
            own = [*command.words, *(token for pair in command.redirections for token in pair)]
            if replacement := self._replacement(command, runner):
                start = min(token.start for token in own)
                if command.leading and command.leading[-1].start > start:
                    raise TooRich("an assignment after a redirection")
                pieces += [self._text[position:start], replacement]
                position = max(token.end for token in own)
            if command.after == "(":
                outer.append(self._cwd)
            elif command.after == ")" and outer:
                self._cwd = outer.pop()
        return "".join([*pieces, self._text[position:]])

    def _value(self, token: Token) -> str:
        return syntax.value(token.raw, self._variables)

    def _is_remote(self, token: Token) -> bool:
        return bool(self._remote_paths(token))

    def _remote_paths(self, token: Token) -> list[str]:
        return [path for field in syntax.fields(token.raw, self._variables) for path in remote_paths(field, self._cwd)]

    def _replacement(self, command: _Command, runner: str) -> str | None:
        values = [field for word in command.words for field in syntax.fields(word.raw, self._variables)]
        name = values[0] if values else ""
        self._note_state(command, name)
        targets = [target for operator, target in command.redirections if not operator.raw.endswith("&")]
        redirects = any(map(self._is_remote, targets))
        is_whole_shell = not name and any(token.raw in ("exec", *_CLOSING) for token in command.leading)
        if redirects and (command.before == ")" or is_whole_shell or name in _CHANGE_THE_SHELL):
            raise TooRich("a redirection of more than one program")
        if name == "cd":
            return self._cd(command, runner)
        is_served = self._is_served(command, values)
        operands = command.words[1:] if programs.find(values) is not None else []
        self._has_links |= name == "ln"
        if not (redirects or is_served):
            return None
        self.named += [path for token in (*operands, *targets) for path in self._remote_paths(token)]
        words = [self._operand(word) if word in operands else word.raw for word in command.words]
        if redirects:  # their order matters, so the runner makes them all
            pairs = [f"{shlex.quote(operator.raw)} {target.raw}" for operator, target in command.redirections]
            return " ".join([runner, *pairs, "--", *words])
        return " ".join([runner, "--", *words, *_as_written(command.redirections)])

    def _is_served(self, command: _Command, values: list[str]) -> bool:
        if (at := programs.find(values)) is None:
            if (construct := programs.out_of_reach(values)) and (mentioned := self._mentioned()):
                self.warnings.append(unserved(construct, mentioned[0]))
            return False
        # Names that come through a pipe, a list, a new link or an expansion are not known for certain.
        is_indirect = self._has_links or "xargs" in values[:at] or "concat" in values
        is_indirect |= any(set(word.raw) & set("${") for word in command.words)
        if programs.line_at(values[at:]):
            is_indirect = _may_need_the_runner(values[at:])
        elif may_use_a_bucket(values[at:], self._cwd, self._variables):
            return True
        mentioned = self._mentioned() if is_indirect else []
        self.named += mentioned
        return bool(mentioned)

    def _mentioned(self) -> list[str]:
        both = self._variables, self._given  # an assignment may be one that the shell skips
        return [path for variables in both for path in mentioned_paths(self._text, self._cwd, variables)]

    def _operand(self, word: Token) -> str:
        if not syntax.is_pattern(word.raw, self._variables):
            return word.raw
        if syntax.fields(word.raw, self._variables)[1:]:
            if self._is_remote(word):
                raise TooRich("wildcards in a variable of several words")
            return word.raw
        return PATTERN + syntax.as_pattern(word.raw) if self._is_remote(word) or "$" in word.raw else word.raw

    def _note_state(self, command: _Command, name: str) -> None:
        if name in _NOT_UNDERSTOOD or (name and command.after == "("):
            raise TooRich(f"`{name}`" if name in _NOT_UNDERSTOOD else "a function")
        for token in command.words if name == "export" else [] if name else command.leading:
            if match := _ASSIGNMENT.fullmatch(self._value(token)):
                self._variables[match[1]] = match[2]
                self._has_state |= not name
        is_compound = any(token.raw in _LEADING for token in command.leading)
        self._has_state |= is_compound or name in ("read", "set", "trap")

    def _cd(self, command: _Command, runner: str) -> str | None:
        """A shell cannot enter a bucket, so the runner takes its place, and has a new one run the rest of the line."""
        folder = command.words[-1] if command.words[1:] else Token("word", "~", 0, 0)
        is_remote = self._is_remote(folder)
        self._cwd = os.path.join(self._cwd, self._value(folder))
        if not is_remote:
            return None
        end = max(token.end for token in (*command.words, *(target for _, target in command.redirections)))
        rest = list(_to_end_of_subshell([token for token in self._tokens if token.start >= end]))
        if self._has_state or "|" in (command.before, command.after) or any(each.raw == "&" for each in rest[:-1]):
            raise TooRich("`cd` among variables, options, conditions or background jobs")
        self.named.append(self._cwd)
        remainder = self._text[end : rest[-1].end] if rest else ""
        return f"exec {runner} cd {folder.raw} {shlex.quote(remainder)}"


def mentioned_paths(line: str, cwd: str, variables: Mapping[str, str]) -> list[str]:
    """The locations in a line, however rich it is, and in the variables that it uses."""
    expanded = re.sub(r"\$\{?(\w+|[@*])\}?", lambda match: variables.get(match[1], ""), line)
    words = re.split(r"""(?:[\s'"`|&;<>()={},]|:-)+""", re.sub(r"[%#][^\s}]*\}", "", expanded))
    return [path for word in (os.curdir, *filter(None, words)) if locate_bucket(path := os.path.join(cwd, word))]


def unserved(construct: str, path: str) -> str:
    """Not the command itself, which may hold a secret."""
    location = locate_bucket(path)
    assert location
    return f"a command with {construct} runs unchanged, so its programs get {location.url} as plain text"


def remote_paths(word: str, cwd: str) -> list[str]:
    """The locations that an argument may name: as a whole, or as in `--file=PATH`, `-fPATH` and `file:PATH`."""
    if word.startswith("-"):
        word = word.partition("=")[2] if word.startswith("--") else word[2:]
    paths = [os.path.join(cwd, each) for each in (word, *re.split(r"^file:|^concat:|\|", word)) if each]
    return [path for path in dict.fromkeys(paths) if locate_bucket(path)]


def _may_need_the_runner(words: list[str]) -> bool:
    """Of a shell with a line."""
    return any(programs.first_in(word) or re.search(r"[<>]|\bcd\b", word) for word in words[1:])


def may_use_a_bucket(words: list[str], cwd: str, variables: Mapping[str, str]) -> bool:
    """Of a program that is served. A list for ffmpeg's `concat` may hold locations, wherever it lies itself."""
    if programs.line_at(words):
        return _may_need_the_runner(words) and bool(mentioned_paths(" ".join(words), cwd, variables))
    is_named = any(remote_paths(word, cwd) for word in (*words[1:], os.curdir))
    if is_named or "concat" not in words:
        return is_named
    lists = [os.path.join(cwd, word) for option, word in pairwise(words) if option == "-i"]
    return any(map(playlists.names_a_location, lists))


def _as_written(redirections: list[tuple[Token, Token]]) -> list[str]:
    return [operator.raw + target.raw for operator, target in redirections]


def _to_end_of_subshell(tokens: list[Token]) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        depth += {"(": 1, ")": -1}.get(token.raw, 0)
        if depth < 0:
            return
        yield token


def _commands(tokens: list[Token]) -> Iterator[_Command]:
    command = _Command([], [], [], "", "")
    stream = iter(tokens)
    for token in stream:
        if token.kind == "operator":
            yield command._replace(after=token.raw)
            command = _Command([], [], [], token.raw, "")
        elif token.kind == "redirection":
            if not (target := next(stream, None)) or target.kind != "word":
                raise TooRich("a redirection without a file")
            command.redirections.append((token, target))
        elif not command.words and (token.raw in _LEADING + _CLOSING or _ASSIGNMENT.fullmatch(token.raw)):
            command.leading.append(token)
        else:
            command.words.append(token)
    yield command
