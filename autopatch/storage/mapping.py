"""`AUTOPATCH_PETREL_MAP`: local folders that stand for remote ones, for scripts whose paths are hard-coded."""

import re
from collections.abc import Iterator

from autopatch.base import settings, workspace
from autopatch.base.originals import os
from autopatch.storage.location import Mount, locate_url, mounts
from autopatch.storage.schemes import ANY_SCHEME, VENDOR_SCHEMES

_VARIABLE = "AUTOPATCH_PETREL_MAP"
_FORM = "LOCAL=REMOTE pairs with commas between them, such as ./checkpoints=s3://bucket/ckpt"
_PAIR = re.compile(rf"""["']?(.+?)["']?\s*=\s*(["']?)((?:[\w.-]+:)?{ANY_SCHEME}://.+?)["']?""", re.IGNORECASE)
# Keys and folders may hold spaces and colons too, so those separate pairs only where there is one way to read them.
_FIRST_OF_SEVERAL = re.compile(
    r"""((?:(?!://).)+://(?:[^"']*["']|[^\s:]*))  # a pair that ends in a quote, or has no space or colon in its key
        [\s:]+
        (?=(?:["'][^=]+|[^\s:=]+)\s*=\s*["']?(?:[\w.-]+:)+/)  # the next, which is quoted or has none in its folder
    """,
    re.VERBOSE,
)
# Another pair, a path or a comment after the key
_LEFTOVER = re.compile(r"://.*(:/|\s#)|://.*[\s:]([.~]*/\S*|[^/]*)=")
_NO_FOLDER = re.compile(r"://|=.*\s|=$|\*|^[\[{][^\]}]*$")  # a URL, another pair, a pattern or the start of a list
_UNEXPANDED = re.compile(r"\$[\w({]|`")
_SECRET = re.compile(r"(?<=://)[^/@]*:\S*(?=@)|(?<=\?)\S*=.*")  # a password, or a signed address's query
_WORKING_DIRECTORY = re.compile(r"\$PWD\b|\$\{PWD\}|\$\(pwd\)|`pwd`")


def load() -> None:
    """The good pairs hold even if this raises for the others."""
    mounts.clear()
    good: list[Mount] = []
    bad: dict[str, str] = {}  # with the advice
    for pair in _pairs(settings.text(_VARIABLE)):
        try:
            mount = _mount(pair)
            if any(each.folders == mount.folders and each.remote != mount.remote for each in good):
                raise ValueError("one location for each folder")
            good.append(mount)
        except ValueError as advice:
            bad[_SECRET.sub("***", pair)] = str(advice)
    mounts[:] = sorted(good, key=lambda mount: -len(mount.folders[0]))
    if bad:
        raise settings.SettingError(_VARIABLE, ", and ".join(dict.fromkeys(bad.values())), *bad)


def _pairs(text: str) -> Iterator[str]:
    for line in re.split(r"[,;\n]", text):
        rest = line.strip().strip(":")  # as `$OLD:new=...` leaves it
        while first := _FIRST_OF_SEVERAL.match(rest):
            yield first[1]
            rest = rest[first.end() :]
        if rest:
            yield rest


def _mount(pair: str) -> Mount:
    """Raises ValueError with what to use instead."""
    expanded = _expand(pair)
    if _UNEXPANDED.search(expanded):
        raise ValueError("only variables that are set")
    match = _PAIR.fullmatch(expanded)
    remote = locate_url(match[3]) if match else None
    if match and not remote and (scheme := match[3].partition(":")[0].lower()) in VENDOR_SCHEMES:
        from autopatch.storage.configuration.vendors import VENDORS

        raise ValueError(f"a location that has a cluster ({VENDORS[scheme].how_to_configure()})")
    if not match or not remote or not remote.bucket or _NO_FOLDER.search(match[1]) or locate_url(match[1]):
        raise ValueError(_FORM)
    if _LEFTOVER.search(match[3]) and not match[2]:
        raise ValueError(_FORM)
    local = os.path.expanduser(match[1])
    absolute = os.path.abspath(os.path.join(_start(), local))
    parent, name = os.path.split(absolute)
    folders = (absolute, os.path.join(os.path.realpath(parent), name))
    if any(os.path.commonpath([each, _start()]) == each for each in folders):  # the program's own files are there
        raise ValueError("a folder that does not hold the working directory")
    return Mount(name, folders, None if os.path.isabs(local) else local, remote.url)


def _expand(pair: str) -> str:
    """Env files and job specifications pass `$PWD` and `$HOME` on as they are."""
    return os.path.expandvars(_WORKING_DIRECTORY.sub(lambda _: _working_directory(), pair))


def _working_directory() -> str:
    """As a shell has it: through the links that led there, unless `PWD` is out of date."""
    inherited = os.environ.get("PWD", "")
    return inherited if os.path.isabs(inherited) and os.path.realpath(inherited) == _start() else _start()


def _start() -> str:
    return workspace.start_folder or os.getcwd()
