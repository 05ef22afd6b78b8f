"""Which programs are served, and how to find one in a command."""

import os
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
_LAUNCHERS = ("command", "env", "nice", "nohup", "stdbuf", "time", "timeout", "xargs")


def name_of(word: str) -> str:
    return os.path.basename(word)


def find(words: Sequence[str]) -> int | None:
    """The position of a program that is served: first, or after launchers such as `timeout 60`."""
    for index, word in enumerate(words):
        if name_of(word) in PROGRAMS:
            return index
        is_launchers_own = word.startswith("-") or word[:1].isdigit() or "=" in word or word == "{}"
        if name_of(word) not in _LAUNCHERS and not (index and is_launchers_own):
            break
    return None
