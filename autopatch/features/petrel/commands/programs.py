"""Which programs are served, and how to find one in a command."""

import os
import re
from collections.abc import Sequence

# For each program, the module and function that serve it in the runner
PROGRAMS = {
    **{name: f"entries:{name}" for name in ("rm", "rmdir", "mkdir", "touch")},
    **{name: f"copying:{name}" for name in ("cp", "mv", "ln")},
    **{name: f"media:{name}" for name in ("ffmpeg", "ffprobe", "sox", "soxi")},
    **{name: f"archives:{name}" for name in ("tar", "unzip", "zip")},
    **dict.fromkeys(("gzip", "gunzip"), "archives:gzip"),
    **{name: f"reading:{name}" for name in ("cat", "ls", "chmod")},
    **dict.fromkeys(("test", "["), "reading:test"),
    **dict.fromkeys(("head", "tail", "wc", "zcat", "md5sum", "sha1sum", "sha256sum"), "reading:read"),
}
SHELLS = ("sh", "bash", "dash")
# For each, the options whose value may be the next word
_LAUNCHERS = {
    **dict.fromkeys(("command", "nice", "nohup", "setsid", "taskset"), ()),
    "env": ("-C", "--chdir", "-u", "--unset"),
    "ionice": ("-c", "--class"),
    "stdbuf": ("-e", "--error", "-i", "--input", "-o", "--output"),
    "time": ("-f", "--format", "-o", "--output"),
    "timeout": ("-s", "--signal"),
    "xargs": ("-a", "--arg-file", "-d", "--delimiter", "-E", "-I"),
}
# These start programs too, but as another user, on another node, or in ways of their own.
_UNSERVED_LAUNCHERS = (
    *("busybox", "chroot", "conda", "doas", "find", "fish", "flock", "ksh", "mpiexec", "mpirun", "numactl"),
    *("parallel", "srun", "ssh", "su", "sudo", "watch", "zsh"),
)


def name_of(word: str) -> str:
    return os.path.basename(word)


def find(words: Sequence[str]) -> int | None:
    """The position of a program that is served, or of a shell with a line: first, or after such as `timeout 60`."""
    at = _after_launchers(words)
    return at if at < len(words) and (name_of(words[at]) in PROGRAMS or line_at(words[at:])) else None


def line_at(words: Sequence[str]) -> int | None:
    """The position of the line in `sh -c LINE`."""
    if name_of(words[0]) not in SHELLS:
        return None
    return next((at for at, word in enumerate(words[1:-1], 2) if re.fullmatch(r"-[a-z]*c[a-z]*", word)), None)


def first_in(text: str) -> str | None:
    """The first program that is served among the words of a line, however rich it is."""
    return next((name for name in map(name_of, re.split(r"""[\s'"`|&;()]+""", text)) if name in PROGRAMS), None)


def out_of_reach(words: Sequence[str]) -> str | None:
    """Such as "`rm` after `sudo`", if a launcher that is not served may start a program that is."""
    launcher, *rest = words[_after_launchers(words) :] or [""]
    if name_of(launcher) in _UNSERVED_LAUNCHERS and (program := first_in(" ".join(rest))):
        return f"`{program}` after `{name_of(launcher)}`"
    return None


def _after_launchers(words: Sequence[str]) -> int:
    valued: tuple[str, ...] = ()
    for at, word in enumerate(words):
        is_launchers_own = at and (words[at - 1] in valued or re.match(r"\.?\d|-|\w+=", word))
        if is_launchers_own or not word:  # as from an unset `$SUDO`
            continue
        if name_of(word) not in _LAUNCHERS:
            return at
        valued = _LAUNCHERS[name_of(word)]
    return len(words)
