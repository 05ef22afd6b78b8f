"""Local copies for a real program. A path that is not remote comes back as it is.

Copies lie as they do in their buckets, in three trees: "in" is read, "outline" is examined, and "out" is uploaded.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO

from autopatch.base import originals
from autopatch.base.scratch import scratch_folder
from autopatch.features.petrel.commands import fetching, uploading
from autopatch.features.petrel.commands.fetching import Fill
from autopatch.storage import fs
from autopatch.storage.location import Location, locate
from autopatch.storage.workers import for_each

_LONGEST_PATH = 4096
disk = originals.os


class Stage(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.spellings: dict[bytes, bytes] = {}  # for the paths of copies, what the caller wrote
        self.replaces_links = False  # as unpacking does; other programs write through them
        self._written: set[str] = set()
        self._buckets: dict[str, Location] = {}  # by their folders in the tree that is uploaded
        self._before: dict[str, uploading.Signature] = {}
        self._logs: list[IO[str]] = []

    @cached_property
    def root(self) -> str:
        return self.enter_context(scratch_folder())

    def input(self, path: str, *others: str) -> str:
        """A file to read, which may be missing. `others` are fetched too, such as those that a pattern stands for."""
        if not locate(path):
            return path
        places = {each: self._place(each, "in") for each in (path, *others)}
        for_each(lambda pair: fetching.link_to_cache(*pair), places.items(), fetching.AT_ONCE)
        return places[path]

    def outline(self, path: str, depth: float = 0, fill: Fill = fetching.with_status) -> str:
        """A file or folder to examine, without its content."""
        if not locate(path):
            return path
        fetching.mirror(path, local := self._place(path, "outline"), depth, fill)
        return local

    def editable(self, path: str, depth: float = 0, fill: Fill = fetching.with_content) -> str:
        """A file or folder to change, or to write into."""
        if not locate(path):
            return path
        self._remember(fetching.mirror(path, local := self._place(path, "out"), depth, fill))
        return local

    def output(self, path: str) -> str:
        """A file to write, or a pattern for several. One that exists is there, but empty, so the program can ask."""
        if location := locate(path):
            fs.destinations.where_to_write(location)  # so a wrong bucket or key is found before the work is done
            self._written.add(location.url)
        return self.editable(path, fill=fetching.name_only)

    def log(self, path: str, mode: str) -> int:
        """The descriptor of a file that is uploaded as it grows."""
        self._logs.append(open(path, mode))  # noqa: SIM115
        if location := locate(path):
            self._written.add(location.url)
        return self._logs[-1].fileno()

    def is_output(self, path: str) -> bool:
        return bool((location := locate(path)) and location.url in self._written)

    def upload(self, *, is_whole: bool) -> None:
        """What the program has written and deleted. Unless that `is_whole`, no object is replaced or deleted."""
        uploading.send_changes(self._buckets, self._before, is_whole=is_whole, follow=not self.replaces_links)
        for log in self._logs:
            log.close()

    def with_own_names(self, output: bytes) -> bytes:
        if os.fsencode(self.root) not in output:
            return output
        longest_first = b"|".join(map(re.escape, sorted(self.spellings, key=len, reverse=True)))
        return re.sub(longest_first, lambda match: self.spellings[match[0]], output)

    def may_end_in_a_name(self, output: bytes) -> bool:
        root, line = os.fsencode(self.root), output[-_LONGEST_PATH:].rpartition(b"\n")[2]
        return root in line or any(line.endswith(root[:length]) for length in range(1, len(root)))

    def _place(self, path: str, tree: str) -> str:
        location = locate(path)
        assert location
        bucket = location.at("")
        top = f"{self.root}/{tree}/{location.cluster}@{location.scheme}@{location.bucket}"
        local = f"{top}/{location.key}".rstrip("/")
        disk.makedirs(disk.path.dirname(local), exist_ok=True)
        if tree == "out":
            self._buckets[top] = bucket
            self._remember(_parents(local, top))
        folder, name = os.path.split(path.rstrip("/"))
        spellings = {top: bucket.url, local: path.rstrip("/")}
        if location.key and name == location.name:  # for the files that the program writes beside it
            spellings[disk.path.dirname(local) + "/"] = path.rstrip("/").removesuffix(name) if folder else ""
        self.spellings |= {os.fsencode(copy): os.fsencode(own) for copy, own in spellings.items()}
        return local + "/" * path.endswith("/")

    def _remember(self, places: Iterable[str]) -> None:
        for local in places:
            self._before.setdefault(local.rstrip("/"), uploading.signature(local))


def _parents(local: str, top: str) -> Iterator[str]:
    while local != top:
        yield (local := disk.path.dirname(local))
