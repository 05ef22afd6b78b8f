"""The files that the runner's caller has open for writing. Its later writes could not follow a move or a deletion."""

import contextlib
import errno
import stat
from collections.abc import Iterable, Iterator

from autopatch.base.originals import fcntl, os
from autopatch.storage import fs, writes
from autopatch.storage.errors import ignoring, means_absent
from autopatch.storage.inodes import open_descriptors
from autopatch.storage.location import locate
from autopatch.storage.stores import address

remote: dict[str, str] = {}  # for the data of each draft, which goes when that is closed, its location
local: list[list[int]] = []  # device and inode


def for_a_runner(named: Iterable[str]) -> tuple[dict[str, str], list[list[int]]]:
    """Those of this process, in the buckets of `named` and on the disk, and those of its own caller."""
    buckets = {each.at("").url: each.at("") for each in map(locate, named) if each and each.bucket}
    drafts = [each for top in buckets.values() for each in writes.drafts.inside(top)] if writes.has_drafts() else []
    return remote | {each.spool.data: each.spool.location.url for each in drafts}, [*local, *_own_inodes()]


def _own_inodes() -> Iterator[list[int]]:
    for descriptor in open_descriptors():
        with contextlib.suppress(OSError):  # it has been closed
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
                yield [status.st_dev, status.st_ino]


def any_at(path: str) -> bool:
    """The file, or one in the folder."""
    if not (location := locate(path, follow=False)):
        inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
        return any([each.st_dev, each.st_ino] in local for each in map(os.lstat, (path, *inside)))
    if not (held := [address(each) for data, url in remote.items() if os.path.exists(data) and (each := locate(url))]):
        return False
    with ignoring(means_absent):
        location = fs.lookup.resolve(location, follow=False)
    bucket = address(location.at(""))
    return any(each._replace(key="") == bucket and f"{each.key}/".startswith(location.prefix) for each in held)


def check_none_at(path: str) -> None:
    if any_at(path):
        raise OSError(errno.EBUSY, "the calling program has a file there open for writing; close it first", path)
