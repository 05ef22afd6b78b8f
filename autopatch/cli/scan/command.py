"""The line to try: the features, the folders to map, and the script."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import PurePath

from autopatch.cli.scan.findings import Finding
from autopatch.cli.scan.guards import GUARDED

BUCKET = "s3://BUCKET"  # S3 takes no capitals in a new bucket's name, so this is nobody's
SCRIPT = "SCRIPT.py"

_MAP_SYNTAX = re.compile(r"""[,;=:$`"'*\[{]| $""")
# What a repository keeps in a data folder that is yet to be filled
_PLACEHOLDER = re.compile(r"\.|readme|license|(prepare|download).*\.py$|.*\.(md|sh|pyc)$", re.IGNORECASE)
_HOMES = re.compile(r"/(home|Users)(/[^/]+)?|/(mnt|opt|root|var)")
_MAX_FOLDERS = 200
_WOULD_HIDE = "the repository has files there, which a map would hide"
_SCRIPTS = ("train", "pretrain", "main", "finetune", "run")


def decide_folders(root: str, findings: list[Finding]) -> list[Finding]:
    """Say of each hard-coded folder whether the line maps it."""
    folders = [each for each in findings if each.kind == "folder"]
    obstacles = {each.subject: obstacle for each in folders if (obstacle := _obstacle(root, each))}
    kept = [folder for folder, obstacle in obstacles.items() if obstacle == _WOULD_HIDE]

    def decided(folder: Finding) -> Finding:
        holds_kept = any(each.startswith(f"{folder.subject}/") for each in kept)
        if obstacle := obstacles.get(folder.subject, _WOULD_HIDE if holds_kept else None):
            return folder._replace(level="note", mapped=False, detail=f"{folder.role}; not mapped: {obstacle}")
        if _holds(_on_disk(root, folder.subject), ""):
            detail = f"{folder.role}; mapped, which hides the files that are there"
            return folder._replace(level="note", mapped=True, detail=detail)
        return folder._replace(mapped=True, detail=f"{folder.role}; mapped")

    return [decided(each) if each.kind == "folder" else each for each in findings]


def _obstacle(root: str, folder: Finding) -> str | None:
    if _MAP_SYNTAX.search(folder.subject) or not folder.subject.isprintable():
        return "AUTOPATCH_PETREL_MAP cannot spell it"
    if _HOMES.fullmatch(folder.subject):
        return "programs and their settings are there too"
    for start in (root, os.path.dirname(os.path.join(root, folder.file))):  # where the program may be started
        path = _on_disk(start, folder.subject)
        if any(PurePath(form(start)).is_relative_to(form(path)) for form in (os.path.abspath, os.path.realpath)):
            return "it holds the working directory"
        # An absolute folder is on the machine that runs the job. Earlier output may as well be hidden.
        if folder.subject.startswith(".") and _holds(path, "" if folder.role == "data" else ".py"):
            return _WOULD_HIDE
    return None


def _on_disk(start: str, folder: str) -> str:
    return os.path.join(start, os.path.expanduser(folder))


def _holds(folder: str, suffix: str) -> bool:
    """Judged by the first entries, because a data set can have millions."""
    files = (name for _, _, names in islice(os.walk(folder), _MAX_FOLDERS) for name in names)
    return any(name.endswith(suffix) and not _PLACEHOLDER.match(name) for name in files)


def features(findings: list[Finding]) -> list[str]:
    """cuda-libs changes which branch a guarded import takes, so it is named only where it is needed."""
    needs_stand_ins = any(each.covered and each.guard not in GUARDED for each in findings)
    return ["npu", "cpu", *(["cuda-libs"] if needs_stand_ins else []), "petrel"]


def folder_map(root: str, findings: list[Finding]) -> dict[str, str]:
    """A location for each mapped folder that is not inside another."""
    folders = {each.subject for each in findings if each.mapped}
    # One pair for ./out does for ./out/small and ./out/large, and for the next run's folder as well.
    tops = Counter("/".join(each.split("/")[:2]) for each in folders if each.startswith("./"))
    folders |= {top for top, count in tops.items() if count > 1 and not os.path.lexists(os.path.join(root, top))}
    pairs: dict[str, str] = {}
    for folder in sorted(folders, key=lambda each: (not each.startswith("./"), each)):
        if not any(folder.startswith(f"{other}/") for other in pairs):
            location = f"{BUCKET}/{_key([os.path.basename(root), *folder.split('/')])}"
            # ./data, ../data and /data must not share their files.
            while any(_overlap(location, other) for other in pairs.values()):
                location = location.replace(f"{BUCKET}/", f"{BUCKET}/_", 1)
            pairs[folder] = location
    return pairs


def _key(names: Iterable[str]) -> str:
    return "/".join(re.sub(r"[^\w.-]", "_", name) for name in names if name not in ("", ".", "..", "~"))


def _overlap(first: str, second: str) -> bool:
    return f"{first}/".startswith(f"{second}/") or f"{second}/".startswith(f"{first}/")


def line(features: list[str], pairs: dict[str, str], files: list[str]) -> str:
    words = [f"AUTOPATCH={','.join(features)}"]
    if pairs:
        words.append("AUTOPATCH_PETREL_MAP=" + shlex.quote(",".join(map("=".join, pairs.items()))))
    return " ".join([*words, "python", shlex.quote(_script(files))])


def _script(files: list[str]) -> str:
    """The likeliest entry point, such as train.py, tools/train.py or pretrain/model.py."""
    ranked = [
        (file.count("/"), rank, len(file), file)
        for file in files
        for rank, name in enumerate(_SCRIPTS)
        if re.fullmatch(rf"((tools|scripts|src)/)?{name}(\.|[_-][^/]*\.)py|{name}/[^/_][^/]*\.py", file)
        and file.isprintable()
    ]
    return min(ranked)[-1] if ranked else files[0] if len(files) == 1 and _is_plain(files[0]) else SCRIPT


def _is_plain(file: str) -> bool:
    return file.endswith(".py") and file.isprintable() and not file.startswith("-")
