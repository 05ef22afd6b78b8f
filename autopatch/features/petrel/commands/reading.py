"""Programs that read or examine files, and change none."""

import os
import shutil
import sys
from itertools import pairwise

from autopatch.features.petrel.commands import fetching
from autopatch.features.petrel.commands.arguments import has, operands, scan
from autopatch.features.petrel.commands.call import Call
from autopatch.storage.location import locate

_CHUNK = 2**20
_FILE_TESTS = ("-d", "-e", "-f", "-r", "-s", "-w", "-x")
_ONLY_NAMES = ("", "-1", "-a", "-A", "-d", "-p", "-r", "-R", "-v")


def cat(call: Call) -> int:
    """Without options it streams."""
    found = list(scan(call.arguments))
    if not found or any(each.option for each in found):
        return read(call)
    for path in (each.value for each in found):
        if path == "-" or not locate(path):
            call.delegate(["--", path])
        elif call.stage.is_output(path):
            call.complain(f"{path}: input file is output file")
        else:
            with call.trying(path), open(path, "rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer, _CHUNK)
                sys.stdout.buffer.flush()
    return call.status


def read(call: Call) -> int:
    words = call.arguments
    found = scan(words, "cn", ("bytes", "lines")) if call.name in ("head", "tail") else scan(words)
    for each in operands(list(found)):
        each.replace(words, call.stage.input(each.value))
    return call.run(words)


def ls(call: Call) -> int:
    words = call.arguments
    found = list(scan(words, "ITw", ("hide", "ignore", "sort", "time", "time-style", "width")))
    depth = 0 if has(found, "-d", "--directory") else float("inf") if has(found, "-R", "--recursive") else 1
    fill = fetching.name_only if all(each.option in _ONLY_NAMES for each in found) else fetching.with_status
    if not operands(found) and locate("."):
        return call.run(words, cwd=call.stage.outline(".", depth, fill))
    for each in operands(found):
        each.replace(words, call.stage.outline(each.value, depth, fill))
    return call.run(words)


def test(call: Call) -> int:
    words = call.arguments
    for at, (word, path) in enumerate(pairwise(call.arguments)):
        if word in _FILE_TESTS and path != "]":
            words[at + 1] = call.stage.outline(path)
        elif word in ("-h", "-L") and locate(path, follow=False):
            words[at : at + 2] = "-n", "link" * os.path.islink(path)  # a test of text, with the same answer
        elif word in ("-nt", "-ot") and at:
            words[at - 1], words[at + 1] = call.stage.outline(words[at - 1]), call.stage.outline(path)
    return call.run(words)


def chmod(call: Call) -> int:
    """A bucket stores no modes, so all that matters is whether the files exist."""
    words = call.arguments
    found = list(scan(words))
    has_mode = has(found, "--reference", "-r", "-w", "-x")
    for each in operands(found)[0 if has_mode else 1 :]:
        each.replace(words, call.stage.outline(each.value))
    return call.run(words)
