"""What a name stands for: a file, a link, a folder or nothing. A folder exists if a key starts with `name/`.

The links on a path are looked for only when nothing is found under the path as it is written.
"""

import contextlib
import errno
import hashlib
import stat as modes
from collections.abc import Callable
from contextvars import ContextVar

from autopatch.base import log, shutdown
from autopatch.base.originals import os
from autopatch.storage import fs, threads
from autopatch.storage.ahead import planning
from autopatch.storage.errors import BAD_CREDENTIALS, error, ignoring, kind_of, means_absent
from autopatch.storage.fs import links, listing_cache
from autopatch.storage.location import Location
from autopatch.storage.stores import address, download, objects, store_of
from autopatch.storage.stores.protocol import SECOND, UNKNOWN_SIZE, Object, Page
from autopatch.storage.web_addresses import NAMELESS
from autopatch.storage.writes import drafts
from autopatch.storage.writes.draft import State

_DEVICE = 0x5333  # the letters S3, as every remote file's `st_dev`
_KEYS_FOR_FOLDER_TIME = 128

# The web has no folders, but for those that the program has treated as one, by their URLs. To say yes of an index page
# would mislead pip and its like, which take whatever exists for a local path.
web_folders: set[str] = set()


_only_looks = ContextVar("only_looks", default=False)


def only_looking() -> threads.turned_on:
    """Around a program's own question. It is answered as an open would be: from the read-ahead, or within the TTL."""
    return threads.turned_on(_only_looks)


def is_denial(cause: OSError) -> bool:
    """The server knows the keys, and its policy refuses them this."""
    return isinstance(cause, PermissionError) and kind_of(cause) != BAD_CREDENTIALS


def if_allowed_to_list() -> ignoring:
    """Around checks that only make an error more exact. A policy may allow reading or writing, but not listing."""
    return ignoring(is_denial)


def holds_keys(location: Location) -> bool:
    """Whether it is a folder itself, and not by way of a link."""
    with if_allowed_to_list():
        return is_listed(location)
    return bool(_marker_of(location)) if location.key else True


def may_list(folder: Location) -> bool:
    with if_allowed_to_list():
        is_listed(folder)
        return True
    return False


def _marker_of(folder: Location) -> Object | None:
    """All that is known of a folder that may not be listed."""
    marker = objects.head(folder._replace(key=folder.prefix))
    if not marker:
        problem = f"these keys may not list in the bucket {folder.bucket!r} (s3:ListBucket)"
        log.warning(f"{problem}, so a folder counts as missing there unless it was made with `mkdir`")
    return marker


def is_listed(location: Location) -> bool:
    """As `holds_keys`, but EACCES if the policy allows no listing."""
    if kind := listing_cache.kind_of(location):
        return kind == "folder"
    if location.is_web:
        return location.url in web_folders
    if not location.bucket or (location.key and drafts.inside(location)):
        return True
    return any(objects.pages(location, recursive=True, page_size=1)) or not location.key


def entry_at(location: Location) -> Object | None:
    """The file or link of this very key, as this process sees it. One that has not been sent has no ETag."""
    if not location.key or listing_cache.kind_of(location) in ("folder", "absent"):
        return None
    if location.is_web and (location.names_folder or location.url in web_folders):
        return None
    if opened := listing_cache.opened(location):
        return opened[0]
    for draft in drafts.at(location):
        with contextlib.suppress(FileNotFoundError):  # it has just been sent
            if draft.state is State.MAPPED or (draft.state is State.OPEN and draft.spool.has_unsent()):
                size, mtime_ns = draft.spool.stamp()
                return Object(location, size, "", mtime_ns)
    return _known(location) or objects.head(location)


def _known(location: Location) -> Object | None:
    return planning.known_version(location) if _only_looks.get() else None


def _entry_above(location: Location) -> Object | None:
    """The file or link that stands where the path needs a folder."""
    folder, may_list = location.parent, False
    with if_allowed_to_list():
        while not location.is_web and folder.key and not is_listed(folder):
            may_list = True
            if entry := entry_at(folder):
                return entry
            folder = folder.parent
        return None
    # Where the listings end on the way up, so does the prefix that the policy allows.
    while not may_list and folder.key and not _peek_at_marker(folder):
        if entry := store_of(folder).peek(folder):
            return entry
        folder = folder.parent
    return None


def is_known_folder(location: Location) -> bool:
    """As `holds_keys`, where a wrong no costs little."""
    with if_allowed_to_list():
        return is_listed(location)
    return not location.key or _peek_at_marker(location)


def _peek_at_marker(folder: Location) -> bool:
    return bool(drafts.inside(folder) or store_of(folder).peek(folder.at(folder.prefix)))


def _behind(entry: Object, location: Location) -> Location:
    if not links.is_link(entry):
        raise error(errno.ENOTDIR, location)
    return links.follow(entry.location, location)


def behind_link_above(location: Location) -> Location | None:
    """Where the path leads if one of its folders is a link. ENOTDIR if one is a file."""
    entry = _entry_above(location)
    return entry and _behind(entry, location)


def instead_of_missing(location: Location, *, could_be_entry: bool = False) -> Location:
    """For a path under which nothing was found: where a link leads, or else ENOENT or ENOTDIR.

    could_be_entry: a folder was looked for, and its own name may be that of a link or a file.
    """
    if entry := (entry_at(location) if could_be_entry else None) or _entry_above(location):
        return _behind(entry, location)
    raise error(errno.ENOENT, location)


def instead_of_file(location: Location) -> Location:
    """The same where a file was looked for, so that a folder is EISDIR."""
    with if_allowed_to_list():
        if is_known_folder(location):
            raise error(errno.EISDIR, location)
        return instead_of_missing(location, could_be_entry=location.names_folder)
    raise error(errno.ENOENT, location)


def next_link(location: Location, entry: Object | None) -> Location | None:
    """Where the path leads from here, given what is under its own name. None if it ends here."""
    if not entry and location.key:
        entry = _entry_above(location)
    return links.follow(entry.location, location) if entry and links.is_link(entry) else None


def is_file(location: Location) -> bool:
    if not location.key or location.names_folder:
        return False
    if kind := listing_cache.kind_of(location):
        return kind == "file"
    entry = entry_at(location)
    return is_file(target) if (target := next_link(location, entry)) else bool(entry)


def is_folder(location: Location) -> bool:
    if location.is_web:
        return holds_keys(location)
    if (known := _known(location)) and not links.is_link(known):
        return False
    return holds_keys(location) or bool((target := next_link(location, entry_at(location))) and is_folder(target))


def as_web_folder(location: Location) -> Location | None:
    """For a web address that a loader of folders is given. From now on it is a folder, unless it is a file."""
    with if_allowed_to_list():
        if is_file(location):
            return None
    folder = location.parent if location.name == NAMELESS else location
    web_folders.add(folder.url)
    return folder


def exists(location: Location) -> bool:
    if kind := listing_cache.kind_of(location):
        return kind == "folder" or (kind == "file" and not location.names_folder)
    if not (entry := entry_at(location)) and holds_keys(location):
        return True
    return exists(target) if (target := next_link(location, entry)) else bool(entry) and not location.names_folder


def is_link(location: Location) -> bool:
    if location.names_folder or location.is_web:
        return False
    if entry := entry_at(location):
        return links.is_link(entry)
    return bool((target := next_link(location, None)) and is_link(target))


def check(question: Callable[[Location], object], location: Location) -> bool:
    """Answer as `os.path` does, except that "cannot tell" is an error: a False would restart a training run."""
    with ignoring(means_absent), only_looking():
        return bool(question(location))
    return False


def resolve(location: Location, *, follow: bool = True) -> Location:
    """With no link left in it, or unless `follow` none but its last name. It need not exist."""
    if location.is_web:
        return location
    entry = entry_at(location) if follow or location.names_folder else None
    return resolve(target, follow=follow) if (target := next_link(location, entry)) else location


def stat(location: Location, *, follow: bool = True) -> os.stat_result:
    if not location.names_folder and (entry := entry_at(location)):
        if entry.size == UNKNOWN_SIZE:
            entry = download.first_block(location)[0]
        if not links.is_link(entry):
            return _status(location, modes.S_IFREG | 0o644, entry.size, entry.mtime_ns)
        if follow:
            return stat(links.follow(location, location))
        return _status(location, links.MODE, entry.size, entry.mtime_ns)
    if location.is_web and not holds_keys(location):
        raise error(errno.ENOENT, location)
    times = [0]
    if location.bucket and not location.is_web:
        # Trainer deletes its checkpoints in the order of their folders' times.
        times = [each.mtime_ns for each in _first_keys(location)]
        for draft in drafts.inside(location):
            with contextlib.suppress(FileNotFoundError):
                times.append(draft.spool.stamp().mtime_ns)
    if location.key and not times:
        return stat(instead_of_missing(location, could_be_entry=location.names_folder), follow=follow)
    return _status(location, modes.S_IFDIR | 0o755, 0, max(times, default=0))


def _first_keys(folder: Location) -> list[Object]:
    with if_allowed_to_list():
        return next(objects.pages(folder, recursive=True, page_size=_KEYS_FOR_FOLDER_TIME), Page([], [])).objects
    return [marker] if folder.key and (marker := _marker_of(folder)) else []


def inode(location: Location) -> int:
    name = repr(address(location) if location.bucket else location.cluster)
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:7], "big")


def _status(location: Location, mode: int, size: int, mtime_ns: int) -> os.stat_result:
    fields = (mode, inode(location), _DEVICE, 1, os.geteuid(), os.getegid(), size, *[mtime_ns // SECOND] * 3)
    extras: dict[str, float] = {"st_blksize": 4096, "st_blocks": -(-size // 512), "st_rdev": 0}
    for name in ("st_atime", "st_mtime", "st_ctime"):
        extras |= {name: mtime_ns / SECOND, f"{name}_ns": mtime_ns}
    return os.stat_result(fields, extras)


def _import_for_finalizers() -> None:
    """They can import nothing, and may list a folder."""
    _ = fs.tree


shutdown.at_exit(_import_for_finalizers)
