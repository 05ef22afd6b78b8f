"""cp, mv and ln, with the messages of GNU's. Within a cluster the server copies."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator

from autopatch.features.petrel.commands.call import Call
from autopatch.features.petrel.commands.entries import Options, quoted
from autopatch.storage.errors import ignoring, means_absent
from autopatch.storage.location import locate
from autopatch.storage.workers import for_each

_AT_ONCE = 16
_COMMON = {"force": "f", "target-directory=": "t", "no-target-directory": "T", "verbose": "v"}
_REPLACING = {**_COMMON, "no-clobber": "n", "update": "u"}


def cp(call: Call) -> int:
    long = {**_REPLACING, "archive": "a", "dereference": "L", "no-dereference": "P", "preserve": "p", "recursive": "r"}
    options = Options(call, "adfLnPprRt:Tuv", long)
    for source, target in _pairs(call, options):
        files = list(_files_to_copy(call, options, source, target))
        for_each(lambda pair: _copy(call, options, *pair), files, 1 if "v" in options else _AT_ONCE)
    return call.status


def mv(call: Call) -> int:
    options = Options(call, "fnt:Tuv", _REPLACING)
    for source, target in _pairs(call, options):
        if _can_start(call, source, target, follow=False) and _may_replace(options, source, target):
            with call.trying(f"cannot move {quoted(source)} to {quoted(target)}"):
                os.rename(source, target)
                options.tell(f"renamed {quoted(source)} -> {quoted(target)}")
    return call.status


def ln(call: Call) -> int:
    options = Options(call, "fnrst:Tv", {**_COMMON, "no-dereference": "n", "relative": "r", "symbolic": "s"})
    if len(options.operands) == 1 and "t" not in options:
        options.operands.append(".")
    if "n" in options and options.operands and os.path.islink(options.operands[-1]):
        options.given["T"] = ""
    kind = "symbolic" if "s" in options else "hard"
    for source, link in _pairs(call, options):
        with call.trying(f"failed to create {kind} link {quoted(link)}"):
            if "s" not in options:
                os.link(source, link)
                continue
            if "r" in options and locate(link):
                source = os.path.relpath(source, os.path.dirname(link) or ".")
            if "f" in options and os.path.lexists(link):
                os.remove(link)
            os.symlink(source, link)
            options.tell(f"{quoted(link)} -> {quoted(source)}")
    return call.status


def _pairs(call: Call, options: Options) -> Iterator[tuple[str, str]]:
    """Each source with its new name, where one of the two is remote. The real program gets the others."""
    if len(options.operands) < (1 if "t" in options else 2):
        call.delegate(call.arguments)  # it says what is missing
        return
    *sources, target = [*options.operands, options.given["t"]] if "t" in options else options.operands
    is_into = "T" not in options and os.path.isdir(target)
    if not is_into and (sources[1:] or "t" in options):
        call.complain(
            f"target {quoted(target)}: {os.strerror(errno.ENOTDIR if os.path.exists(target) else errno.ENOENT)}"
        )
        return
    for source in sources:
        new = os.path.join(target, os.path.basename(source.rstrip("/"))) if is_into else target
        if locate(source) or locate(new):
            yield source, new
        else:
            call.delegate([*options.words, "--", source, *[target] * ("t" not in options)])


def _can_start(call: Call, source: str, target: str, *, follow: bool) -> bool:
    try:
        status = os.stat(source) if follow else os.lstat(source)
    except OSError as cause:
        call.complain(f"cannot stat {quoted(source)}: {cause.strerror}")
        return False
    is_folder = stat.S_ISDIR(status.st_mode)
    with ignoring(means_absent):
        present = os.stat(target)
        if os.path.samestat(status, present):
            call.complain(f"{quoted(source)} and {quoted(target)} are the same file")
        elif is_folder and not stat.S_ISDIR(present.st_mode):
            call.complain(f"cannot overwrite non-directory {quoted(target)} with directory {quoted(source)}")
        elif not is_folder and stat.S_ISDIR(present.st_mode):
            call.complain(f"cannot overwrite directory {quoted(target)} with non-directory")
        else:
            return True
        return False
    if target.endswith("/") and not is_folder:
        action = "create regular file" if call.name == "cp" else f"move {quoted(source)} to"
        call.complain(f"cannot {action} {quoted(target)}: Not a directory")
        return False
    return True


def _may_replace(options: Options, source: str, target: str) -> bool:
    if not {"n", "u"} & options.given.keys() or not os.path.exists(target):
        return True
    return "n" not in options and os.stat(source).st_mtime_ns > os.stat(target).st_mtime_ns


def _follows_links(options: Options) -> bool:
    return "L" in options or not set("adPrR") & options.given.keys()


def _files_to_copy(call: Call, options: Options, source: str, target: str) -> Iterator[tuple[str, str]]:
    """Makes the folders on the way."""
    if not _can_start(call, source, target, follow=_follows_links(options)):
        return
    old, new = locate(source), locate(target)
    if not os.path.isdir(source) or (not _follows_links(options) and os.path.islink(source)):
        yield source, target
    elif not set("arR") & options.given.keys():
        call.complain(f"-r not specified; omitting directory {quoted(source)}")
    elif old and new and new.url.startswith(old.url + "/"):
        call.complain(f"cannot copy a directory, {quoted(source)}, into itself, {quoted(target)}")
    else:
        yield from _files_in(call, options, source, target)


def _files_in(call: Call, options: Options, source: str, target: str) -> Iterator[tuple[str, str]]:
    with call.trying(f"cannot copy {quoted(source)} to {quoted(target)}"):
        entries = list(os.scandir(source))
        if not os.path.isdir(target):
            os.mkdir(target)
            options.tell(f"{quoted(source)} -> {quoted(target)}")
        for entry in entries:
            pair = entry.path, os.path.join(target, entry.name)
            is_folder = entry.is_dir(follow_symlinks=_follows_links(options))
            yield from _files_in(call, options, *pair) if is_folder else [pair]


def _copy(call: Call, options: Options, source: str, target: str) -> None:
    with call.trying(f"cannot copy {quoted(source)} to {quoted(target)}"):
        if not _may_replace(options, source, target):
            return
        if not _follows_links(options) and os.path.islink(source):
            if os.path.lexists(target):
                os.remove(target)
            os.symlink(os.readlink(source), target)
        else:
            (shutil.copy2 if "p" in options or "a" in options else shutil.copyfile)(source, target)
        options.tell(f"{quoted(source)} -> {quoted(target)}")
