"""tar, zip, unzip and gzip: which of their arguments are read, and which are written."""

import getopt
import glob
import os

from autopatch.base import originals
from autopatch.features.petrel.commands import fetching
from autopatch.features.petrel.commands.arguments import Argument, has, operands, scan
from autopatch.features.petrel.commands.call import Call
from autopatch.storage.location import locate, locate_url

_ALL_DEPTHS = float("inf")
_TAR_LETTERS = "bCfFgHIKLNTVX"
_TAR_NAMES = (
    *("blocking-factor", "directory", "exclude", "exclude-from", "file", "files-from", "format", "group", "label"),
    *("listed-incremental", "mode", "mtime", "newer", "owner", "sort", "strip-components", "transform", "xform"),
    "use-compress-program",
)
_TAR_KEEPING = ("-k", "--keep-old-files", "--skip-old-files", "--keep-newer-files")


def tar(call: Call) -> int:
    words = _with_dashes(call.arguments)
    found = list(scan(words, _TAR_LETTERS, _TAR_NAMES))
    creates = has(found, "-c", "--create")
    adds = has(found, "-r", "--append", "-u", "--update")
    archive = (
        call.stage.output if creates else call.stage.editable if adds or has(found, "--delete") else call.stage.input
    )
    for each in found:
        if each.option in ("-f", "--file") and each.value != "-":
            each.replace(words, archive(each.value))
        elif each.option in ("-g", "--listed-incremental"):
            each.replace(words, call.stage.editable(each.value))
        elif each.option in ("-T", "--files-from", "-X", "--exclude-from") and each.value != "-":
            each.replace(words, call.stage.input(each.value))
        elif each.option == "--exclude":
            each.replace(words, _name_in_archive(each.value) if locate(each.value) else each.value)
    if creates or adds or has(found, "-d", "--diff", "--compare"):
        return call.run(_with_members(call, words, found))
    folders = [each for each in found if each.option in ("-C", "--directory")]
    looks = has(found, *_TAR_KEEPING)
    folder = ""
    for each in folders:
        if locate(folder := os.path.join(folder, each.value)):
            each.replace(words, _destination(call, folder, looks))
    if not folders and has(found, "-x", "--extract", "--get") and locate("."):
        words = ["-C", _destination(call, ".", looks), *words]
    return call.run(words)


def _destination(call: Call, folder: str, looks: bool) -> str:
    """Its files are listed only for a program that `looks` at them before it unpacks one."""
    call.stage.replaces_links = True
    return call.stage.editable(folder, _ALL_DEPTHS if looks else 0, fetching.with_status)


def _with_dashes(words: list[str]) -> list[str]:
    """In the old style, `xfC a.tar out`, the values follow all the letters."""
    if not words or words[0].startswith("-"):
        return words
    rest = words[1:]
    options = [[f"-{letter}", *([rest.pop(0)] if letter in _TAR_LETTERS and rest else [])] for letter in words[0]]
    return [word for option in options for word in option] + rest


def _with_members(call: Call, words: list[str], found: list[Argument]) -> list[str]:
    """Each remote member is copied to a folder under the name that it is to have, and tar is sent there for it."""
    groups = [[word] for word in words]
    folder, here = "", os.getcwd()
    for each in found:
        if each.option in ("-C", "--directory"):
            if locate(folder := os.path.join(folder, each.value)):
                each.replace(words, call.stage.outline(folder))
                groups[each.at] = [words[each.at]]
        elif each.option in ("-T", "--files-from") and locate(folder or "."):
            raise getopt.GetoptError("a list of members in a bucket")
        elif not each.option and locate(path := os.path.join(folder, each.value)):
            if has(found, "--remove-files"):
                raise getopt.GetoptError("option --remove-files")
            top = f"{call.stage.root}/members/{each.at}"
            name = _member(path, each.value, top, _ALL_DEPTHS, follow=has(found, "-h", "--dereference"))
            back = top if locate(folder or ".") else os.path.join(here, folder)
            groups[each.at] = ["-C", top, name, *["-C", back] * (each != operands(found)[-1])]
    return [word for group in groups for word in group]


def _member(path: str, spelling: str, top: str, depth: float, *, follow: bool) -> str:
    """Returns its name in an archive."""
    name = _name_in_archive(spelling)
    originals.os.makedirs(top, exist_ok=True)
    if follow:
        fetching.mirror_behind_links(path, f"{top}/{name}", depth)
    else:
        fetching.mirror(path, f"{top}/{name}", depth, fetching.with_content)
    return name


def _name_in_archive(spelling: str) -> str:
    """Of a member, or a pattern for some. As `/a/b` becomes `a/b`, `s3://bucket/key` becomes `bucket/key`."""
    if location := locate_url(spelling):
        return f"{location.bucket}/{location.key}"
    name = spelling.lstrip("/")
    return (name.rpartition("../")[2].removesuffix("..") or ".") if ".." in name.split("/") else name


def unzip(call: Call) -> int:
    words = call.arguments
    found = list(scan(words, "dP"))
    if archive := next(iter(operands(found)), None):
        path = archive.value
        others = [*(glob.glob(path) if glob.has_magic(path) else ()), path + ".zip"]
        archive.replace(words, call.stage.input(path, *others if locate(path) and not os.path.isfile(path) else ()))
    if has(found, "-c", "-l", "-p", "-t", "-v", "-z", "-Z"):
        return call.run(words)
    looks = not has(found, "-o") or has(found, "-f", "-u")
    if folder := next((each for each in found if each.option == "-d"), None):
        folder.replace(words, _destination(call, folder.value, looks))
    elif locate("."):
        return call.run(words, cwd=_destination(call, ".", looks))
    return call.run(words)


def zip(call: Call) -> int:
    """It names members as it is given them, so it runs in a folder that has them all under those names."""
    words = call.arguments
    found = list(scan(words, "bnOPstZ"))
    patterns = next((each.at for each in found if each.option in ("-i", "-x", "--include", "--exclude")), len(words))
    paths = [each for each in found if not each.option and each.at < patterns]
    if not paths:
        return call.run(words)
    archive, *members = paths
    if archive.value != "-":
        path = archive.value if "." in os.path.basename(archive.value) else archive.value + ".zip"
        archive.replace(words, os.path.abspath(call.stage.editable(path)))
    if has(found, "-d", "--delete") or not any(locate(each.value) for each in members):
        return call.run(words)
    if has(found, "-m", "--move", "-@"):
        raise getopt.GetoptError("option -m or -@")
    top = f"{call.stage.root}/members"
    originals.os.makedirs(top)
    for each in operands(members):
        if locate(each.value):
            depth = _ALL_DEPTHS if has(found, "-r", "--recurse-paths") else 0
            each.replace(words, _member(each.value, each.value, top, depth, follow=not has(found, "-y", "--symlinks")))
        elif not os.path.isabs(each.value):
            raise getopt.GetoptError("a relative local member beside remote ones")
    for each in found:
        if each.at >= patterns and each.option in ("", "--include", "--exclude") and locate(each.value):
            each.replace(words, _name_in_archive(each.value))
    return call.run(words, cwd=top)


def gzip(call: Call) -> int:
    words = call.arguments
    found = list(scan(words, "S", ["suffix"]))
    suffix = next((each.value for each in found if each.option in ("-S", "--suffix")), ".gz")
    only_reads = has(found, "-c", "--stdout", "-l", "--list", "-t", "--test")
    unpacks = call.name == "gunzip" or has(found, "-d", "--decompress")
    for each in operands(found):
        path = each.value
        each.replace(words, call.stage.editable(path, depth=_ALL_DEPTHS if has(found, "-r", "--recursive") else 0))
        if locate(path) and not only_reads and os.path.isfile(path):
            unpacked = path.removesuffix(".tgz") + ".tar" if path.endswith(".tgz") else path.removesuffix(suffix)
            call.stage.output(unpacked if unpacks else path + suffix)
    return call.run(words)
