"""Read `petreloss.conf`, the Petrel SDK's INI file, as people really save it."""

import codecs
import errno
import re
from collections.abc import Iterator
from typing import NamedTuple

from autopatch.base import settings
from autopatch.base.originals import open, os

Section = dict[str, str]

VARIABLE = "AUTOPATCH_PETREL_CONF"
DEFAULT_PATH = "~/petreloss.conf"
_NOT_CLUSTERS = ("dfs", "cache", "mc")
_HEADING = re.compile(r"\[\s*([^\]]*?)\s*\]\s*(?:[#;].*)?")
_ENTRY = re.compile(r"([\w.-]+)\s*[=:]\s*(.*)")
_QUOTED = re.compile(r"""(?:"(.*?)"|'(.*?)'|\u201c(.*?)\u201d)(?:\s+[#;].*)?""")
_COMMENT = re.compile(r"\s+[#;].*")


class Conf(NamedTuple):
    path: str
    defaults: Section
    clusters: dict[str, Section]  # each without what it inherits

    def find(self, name: str) -> str:
        """That section's name as the file spells it. Empty if there is not exactly one."""
        matches = [name] if name in self.clusters else [each for each in self.clusters if each.lower() == name.lower()]
        return matches[0] if len(matches) == 1 else ""


def host_of(section: Section) -> str:
    return section.get("endpoint_url") or section.get("host_base", "")


def usual_path() -> str:
    return settings.path(VARIABLE) or os.path.expanduser(DEFAULT_PATH)


def read(own: str = "") -> Conf | None:
    """A program's own file, or else the usual one. Raises EINVAL, as ENOENT would be taken for a missing object."""
    chosen, path = settings.path(VARIABLE), own or usual_path()
    if not (own or chosen) and not os.path.lexists(path):
        return None
    try:
        with open(path, "rb") as file:
            return Conf(path, *parse(file.read()))
    except OSError as cause:
        named_by = f"{VARIABLE}=" if chosen and not own else ""
        raise OSError(errno.EINVAL, f"cannot read {named_by}{path}: {cause.strerror}") from None
    except ValueError as cause:
        raise OSError(errno.EINVAL, f"{path}: {cause}") from None


def headings(path: str) -> frozenset[str]:
    """In lower case. A mistake elsewhere in the file does not hide them."""
    with open(path, "rb") as file:
        return frozenset(found[1].lower() for line in _lines(file.read()) if (found := _HEADING.fullmatch(line)))


def parse(content: bytes) -> tuple[Section, dict[str, Section]]:
    """The `[DEFAULT]` section, and each cluster's.

    configparser would take an indented key for part of the value above it, and quotes lines, secrets too, in errors.
    """
    defaults: Section = {}
    clusters: dict[str, Section] = {}
    section = defaults
    for number, line in enumerate(_lines(content), start=1):
        if not line or line[0] in "#;":
            continue
        if heading := _HEADING.fullmatch(line):
            name = heading[1]
            section = defaults if name.lower() == "default" else clusters.setdefault(name, {})
        elif entry := _ENTRY.fullmatch(line):
            section[entry[1].lower()] = _value(entry[2])
        else:
            raise ValueError(f"line {number} is neither [section] nor key = value")
    return defaults, {name: own for name, own in clusters.items() if name.lower() not in _NOT_CLUSTERS}


def _lines(content: bytes) -> Iterator[str]:
    for line in re.split(r"\r\n|\r|\n", _decode(content)):
        yield line.replace("\ufeff", "").strip().removesuffix("\x1a")


def _decode(content: bytes) -> str:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8", errors="replace")  # comments may be in any encoding


def _value(text: str) -> str:
    if quoted := _QUOTED.fullmatch(text):
        return quoted[quoted.lastindex or 0]
    return _COMMENT.sub("", text)
