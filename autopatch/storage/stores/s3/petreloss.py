"""Read `petreloss.conf`, the Petrel SDK's INI file, as people really save it."""

import codecs
import re

Section = dict[str, str]

_NOT_CLUSTERS = ("dfs", "cache", "mc")
_HEADING = re.compile(r"\[\s*([^\]]*?)\s*\]\s*(?:[#;].*)?")
_ENTRY = re.compile(r"([\w.-]+)\s*[=:]\s*(.*)")
_QUOTED = re.compile(r"""(?:"(.*?)"|'(.*?)'|\u201c(.*?)\u201d)(?:\s+[#;].*)?""")
_COMMENT = re.compile(r"\s+[#;].*")


def parse(content: bytes) -> tuple[Section, dict[str, Section]]:
    """The `[DEFAULT]` section, and each cluster with the values that it inherits.

    configparser would take an indented key for part of the value above it, and quotes lines, secrets too, in errors.
    """
    defaults: Section = {}
    clusters: dict[str, Section] = {}
    section = defaults
    for number, line in enumerate(re.split(r"\r\n|\r|\n", _decode(content)), start=1):
        line = line.replace("\ufeff", "").strip().removesuffix("\x1a")
        if not line or line[0] in "#;":
            continue
        if heading := _HEADING.fullmatch(line):
            name = heading[1]
            section = defaults if name.lower() == "default" else clusters.setdefault(name, {})
        elif entry := _ENTRY.fullmatch(line):
            section[entry[1].lower()] = _value(entry[2])
        else:
            raise ValueError(f"line {number} is neither [section] nor key = value")
    return defaults, {name: defaults | own for name, own in clusters.items() if name.lower() not in _NOT_CLUSTERS}


def _decode(content: bytes) -> str:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8", errors="replace")  # comments may be in any encoding


def _value(text: str) -> str:
    if quoted := _QUOTED.fullmatch(text):
        return quoted[quoted.lastindex or 0]
    return _COMMENT.sub("", text)
