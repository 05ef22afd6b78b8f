"""rm, rmdir, mkdir and touch, with the messages of GNU's. No data moves."""

import contextlib
import errno
import getopt
import os
import shutil
import time
from collections.abc import Iterator
from itertools import groupby

from autopatch.base import originals
from autopatch.features.petrel.commands import open_files
from autopatch.features.petrel.commands.call import Call
from autopatch.storage import fs
from autopatch.storage.errors import ignoring, means_absent
from autopatch.storage.location import locate, remote_cwd
from autopatch.storage.workers import for_each

_AT_ONCE = 16


class Options:
    """`short` is as for `getopt`. `long` gives each long option the letter, or the name, by which it is asked for."""

    def __init__(self, call: Call, short: str, long: dict[str, str]) -> None:
        pairs, self.operands = getopt.gnu_getopt(call.arguments, short, list(long))
        letters = {f"--{name.rstrip('=')}": letter for name, letter in long.items()}
        self.given = {letters.get(option, option[1:]): value for option, value in pairs}
        self.words = [word for option, value in pairs for word in ([option, value] if value else [option])]
        self._call = call

    def __contains__(self, letter: str) -> bool:
        return letter in self.given

    def remote_operands(self) -> Iterator[str]:
        """The real program gets the others, in their turn."""
        if not self.operands:
            self._call.delegate(self.words)
        for is_remote, paths in groupby(self.operands, _is_in_a_bucket):
            if is_remote:
                yield from paths
            else:
                self._call.delegate([*self.words, "--", *paths])

    def tell(self, message: str) -> None:
        if "v" in self:
            print(message, flush=True)


def quoted(path: str) -> str:
    """As GNU's programs quote a name."""
    if "'" in path and not set(path) & set('"$`\\!'):
        return f'"{path}"'
    return "'{}'".format(path.replace("'", r"'\''"))


def _is_in_a_bucket(path: str) -> bool:
    """A bare `s3:` is the local folder that a run without autopatch has left."""
    return bool((location := locate(path)) and location.bucket)


def rm(call: Call) -> int:
    options = Options(call, "dfrRv", {"dir": "d", "force": "f", "recursive": "r", "verbose": "v"})
    if "f" in options and "v" not in options:  # there is no output to keep in order
        for_each(lambda path: _remove(call, options, path), options.remote_operands(), _AT_ONCE)
    else:
        for path in options.remote_operands():
            _remove(call, options, path)
    return call.status


def _remove(call: Call, options: Options, path: str) -> None:
    if os.path.basename(path.rstrip("/")) in (".", ".."):
        call.complain(f"refusing to remove '.' or '..' directory: skipping {quoted(path)}")
        return
    with call.trying(f"cannot remove {quoted(path)}"), ignoring(lambda cause: "f" in options and means_absent(cause)):
        is_recursive = "r" in options or "R" in options
        is_through_link = path.endswith("/") and os.path.islink(path.rstrip("/"))
        if (is_through_link or open_files.any_at(path)) and os.path.isdir(path):  # the folder itself is to stay
            if not is_recursive:
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
            for name in os.listdir(path):
                _remove(call, options, os.path.join(path, name))
            if is_through_link:
                raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
            return
        open_files.check_none_at(path)
        try:
            os.remove(path)
            options.tell(f"removed {quoted(path)}")
        except IsADirectoryError:
            if not is_recursive and "d" not in options:
                raise
            shutil.rmtree(path) if is_recursive else os.rmdir(path)
            options.tell(f"removed directory {quoted(path)}")


def rmdir(call: Call) -> int:
    options = Options(call, "v", {"verbose": "v"})
    for path in options.remote_operands():
        options.tell(f"rmdir: removing directory, {quoted(path)}")
        with call.trying(f"failed to remove {quoted(path)}"):
            os.rmdir(path)
    return call.status


def mkdir(call: Call) -> int:
    options = Options(call, "m:pv", {"mode=": "m", "parents": "p", "verbose": "v"})
    for path in options.remote_operands():
        with call.trying(f"cannot create directory {quoted(path)}"):
            if "p" not in options:
                os.mkdir(path)
            elif not _make_folders(path):
                continue
            options.tell(f"mkdir: created directory {quoted(path)}")
    return call.status


def _make_folders(path: str) -> bool:
    """Returns whether the last one is new."""
    location = locate(path)
    assert location
    if is_new := not os.path.isdir(path):
        fs.tree.make_folders(location)
    if remote_cwd:  # the next program of the line may see only the shadow
        with contextlib.suppress(FileExistsError):
            fs.working_directory.make_folder(location)
    return is_new


def touch(call: Call) -> int:
    options = Options(call, "acd:mr:t:", {"no-create": "c", "date=": "d", "reference=": "r"})
    if (mtime_ns := _time_to_set(call, options)) is None:
        return call.status
    for path in options.remote_operands():
        with call.trying(f"cannot touch {quoted(path)}"):
            if os.path.exists(path):
                is_set = "a" in options and "m" not in options
            elif "c" in options:
                continue
            else:
                with contextlib.suppress(FileExistsError):  # another node was faster
                    open(path, "xb").close()
                is_set = not {"d", "r", "t"} & options.given.keys()
            if not is_set:
                os.utime(path, ns=(mtime_ns, mtime_ns))
    return call.status


def _time_to_set(call: Call, options: Options) -> int | None:
    """The real program reads dates best. None if it has refused one."""
    given = {letter: value for letter, value in options.given.items() if letter in "drt"}
    if not given:
        return time.time_ns()
    if "r" in given:
        given["r"] = call.stage.outline(given["r"])
        options.words += ["-r", given["r"]]
    sample = f"{call.stage.root}/sample"
    call.delegate([*(word for letter, value in given.items() for word in (f"-{letter}", value)), sample])
    return None if call.status else originals.os.stat(sample).st_mtime_ns
