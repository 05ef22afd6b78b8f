"""Run every check on every file."""

import gc
import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

from autopatch.cli.scan import command, comparisons, float64, folders, imports, kernels
from autopatch.cli.scan.files import list_files
from autopatch.cli.scan.findings import Finding, skipped
from autopatch.cli.scan.reading import read

_BUILD_SCRIPT = re.compile(r"(setup|build)[^/]*\.py$")
_FILES_PER_WORKER = 100  # fewer are scanned before a process has started
_MAX_WORKERS = 8


class Result(NamedTuple):
    folder: str
    files: int  # Python files and notebooks, skipped or not
    findings: list[Finding]
    features: list[str]
    map: dict[str, str]
    command: str


def scan(root: str) -> Result:
    listing = list_files(root)
    builds = (read(root, file)[0] for file in listing.python if _BUILD_SCRIPT.search(file))
    extensions = frozenset(name for source in builds if source for name in kernels.extension_names(source))
    findings = [*listing.skipped, *map(kernels.cuda_source, listing.cuda)]
    for found in _each(partial(_scan_file, root, extensions), listing.python):
        findings += found
    findings = sorted(set(findings), key=lambda each: (each.file, each.cell or 0, each.line or 0, repr(each)))
    findings = command.decide_folders(root, findings)
    features, pairs = command.features(findings), command.folder_map(root, findings)
    return Result(root, len(listing.python), findings, features, pairs, command.line(features, pairs, listing.python))


def _each(check: Callable[[str], list[Finding]], files: list[str]) -> Iterator[list[Finding]]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, len(files) // _FILES_PER_WORKER, _MAX_WORKERS)
    if workers < 2:
        yield from map(check, files)
        return
    with ProcessPoolExecutor(workers) as pool:
        yield from pool.map(check, files, chunksize=20)


def _scan_file(root: str, extensions: frozenset[str], file: str) -> list[Finding]:
    gc.disable()  # a syntax tree has no cycles, and looking for them takes as long as parsing
    try:
        source, findings = read(root, file)
        if source:
            findings += imports.find(source, root, extensions)
            for check in (kernels, comparisons, float64, folders):
                findings += check.find(source)
        return findings
    except RecursionError:
        return [skipped(file, "nested too deeply")]
    finally:
        gc.enable()
