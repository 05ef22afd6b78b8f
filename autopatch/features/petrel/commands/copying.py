"""cp, mv and ln, with the messages of GNU's. Within a cluster the server copies."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator

from autopatch.features.petrel.commands import open_files
from autopatch.features.petrel.commands.call import Call
from autopatch.features.petrel.commands.entries import Options, quoted
from autopatch.features.petrel.commands.replacing import in_place_of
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
                remote = [path for path in (source, target) if locate(path, follow=False)]
                for path in {source, *remote} if remote else ():
                    open_files.check_none_at(path)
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
            if "f" in options and _leads_to(source, link):
                call.complain(_same_file(source, link))
                continue
            if "r" in options and locate(link):
                source = os.path.relpath(source, os.path.dirname(link) or ".")
            with in_place_of(link) if "f" in options else contextlib.nullcontext(link) as name:
                os.symlink(source, name)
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


def _leads_to(source: str, target: str) -> bool:
    """Then a link like `source`, in the place of `target`, would be all that is left of the file."""
    with ignoring(lambda cause: means_absent(cause) or cause.errno == errno.ELOOP):
        return os.path.samestat(os.lstat(target), os.stat(source))
    return False


def _same_file(source: str, target: str) -> str:
    return f"{quoted(source)} and {quoted(target)} are the same file"


def _can_start(call: Call, source: str, target: str, *, follow: bool) -> bool:
    try:
        status = os.stat(source) if follow else os.lstat(source)
    except OSError as cause:
        call.complain(f"cannot stat {quoted(source)}: {cause.strerror}")
        return False
    is_folder, is_link = stat.S_ISDIR(status.st_mode), stat.S_ISLNK(status.st_mode)
    with ignoring(means_absent):
        present = os.lstat(target) if is_link or call.name == "mv" else os.stat(target)
        if os.path.samestat(status, present) or (is_link and _leads_to(source, target)):
            call.complain(_same_file(source, target))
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
            is_followed = _follows_links(options) and entry.is_symlink()  # a listing does not say
            is_folder = entry.is_dir(follow_symlinks=is_followed)
            yield from _files_in(call, options, *pair) if is_folder else [pair]


def _copy(call: Call, options: Options, source: str, target: str) -> None:
    with call.trying(f"cannot copy {quoted(source)} to {quoted(target)}"):
        if not _may_replace(options, source, target):
            return
        copy = shutil.copy2 if "p" in options or "a" in options else shutil.copyfile
        if _follows_links(options) or not os.path.islink(source):
            copy(source, target)
        elif _leads_to(source, target):
            call.complain(_same_file(source, target))
            return
        else:
            with in_place_of(target) as name:
                _copy_link(source, name, copy)
        options.tell(f"{quoted(source)} -> {quoted(target)}")


def _copy_link(source: str, target: str, copy: Callable[[str, str], object]) -> None:
    """A bucket holds no link to the local disk, so it gets the file itself."""
    try:
        os.symlink(os.readlink(source), target)
    except OSError as cause:
        if cause.errno != errno.ENOTSUP or not os.path.isfile(source):
            raise
        copy(source, target)
