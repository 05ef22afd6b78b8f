"""Take `http://` and `https://` addresses apart, and keep their secrets out of every name that may be shown.

A query or a password is replaced by a label, which stands where a cluster's name does:
`signed-1a2b3c4d5e6f:https://host/a.pt`. That spelling keeps the file's suffix, survives `Path` and `join`, and can be
located again in this process and its forks.
"""

import contextlib
import re
from collections import OrderedDict
from typing import NamedTuple

from autopatch.base import workspace
from autopatch.base.originals import os

SCHEMES = ("http", "https")
NAMELESS = "?"  # ends the key of a file that has no name, such as `https://host/get/?id=1`
_MOST_REMEMBERED = 10_000  # a dataset may have a signed address for each of millions of files
_SALT = os.urandom(16)  # or a label would let a weak password be guessed
# Compiled at first use, to keep start-up cheap. `Path` leaves one slash, and `makedirs` goes up to the bare scheme.
_ADDRESS = r"(?is)(.*?/)??(?:(signed-[0-9a-f]{12}):)?(https?):(?://?([^/?#]*)([^?#]*)(\??)([^#]*)(?:#.*)?)?"
# `user:pass/word@host`, told from a host and a path by a port that is no number
_CUT_PASSWORD = r"(?s)[^/?#@:\[]*:\d*[^\d/?#@][^/?#@]*[/?#].*@"


class Secret(NamedTuple):
    user: str  # with the password, as they are written
    query: str

    def __repr__(self) -> str:
        return "Secret(...)"


class Parts(NamedTuple):
    scheme: str
    label: str
    host: str  # with its port
    key: str  # with its escapes
    names_folder: bool
    secret: Secret | None  # None in spite of a label, if that is another process's or has been forgotten


_secrets: OrderedDict[str, Secret] = OrderedDict()  # by label, the least recently used first


def start_of(text: str) -> int | None:
    """Where the address begins, if the path is one."""
    match = _match(text)
    return len(match[1] or "") if match else None


def parse(text: str) -> Parts | None:
    if not (match := _match(text)):
        return None
    _, label, scheme, authority, path, mark, query = match.groups("")
    if "@" in text and authority and (cut := re.match(_CUT_PASSWORD, text[(at := match.start(4)) :])):
        # The host is only a guess, so it is left out. That is an error, which now shows no part of the password.
        return parse(f"{text[:at]}hidden@/{text[at + cut.end() :]}")
    user, _, host = authority.rpartition("@")
    secret = _secrets.get(label)
    if user or query:
        secret = Secret(user or (secret.user if secret else ""), query)
        label = _label_of(secret)
    if secret:
        _remember(label, secret)
    key = _without_dots(path)
    if mark and not key.rpartition("/")[2]:
        key += NAMELESS
    return Parts(scheme.lower(), label, host.lower(), key.rstrip("/"), key.endswith("/"), secret)


def _match(text: str) -> re.Match[str] | None:
    match = re.fullmatch(_ADDRESS, text)
    return match if match and "\0" not in text and _is_only_an_anchor(match[1] or "") else None


def _is_only_an_anchor(front: str) -> bool:
    """What making a path absolute or relative puts there. Below any other folder, it is a name in a local cache."""
    if not front.strip("./"):
        return True
    try:
        return os.path.normpath(front) in (workspace.start_folder, os.getcwd())
    except OSError:  # the working directory has been deleted
        return False


def _without_dots(path: str) -> str:
    """Empty names stay: to a web server they count, as in an archive's `/2020/https://example.org`."""
    names = path.split("/")[1:]
    kept: list[str] = []
    for name in names:
        if name == "..":
            del kept[-1:]
        elif name != ".":
            kept.append(name)
    return "/".join([*kept, ""] if names and names[-1] in (".", "..") else kept)


def _label_of(secret: Secret) -> str:
    from hashlib import blake2b

    return f"signed-{blake2b(ascii(tuple(secret)).encode(), key=_SALT, digest_size=6).hexdigest()}"


def _remember(label: str, secret: Secret) -> None:
    """An open file needs no entry here, because its location holds the secret."""
    _secrets[label] = secret
    with contextlib.suppress(KeyError):  # another thread has just dropped it
        _secrets.move_to_end(label)
    if len(_secrets) > _MOST_REMEMBERED:
        _secrets.popitem(last=False)
