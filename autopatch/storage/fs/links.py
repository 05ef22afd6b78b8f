"""Symbolic links, as s3fs-fuse stores them: an object that holds the target, with a link's mode in its metadata.

The answer that finds an object also says whether it is a link, so ordinary files pay nothing for them.
"""

import errno
import stat
from urllib.parse import quote, unquote

from autopatch.base.originals import os
from autopatch.storage.errors import error, means_changed
from autopatch.storage.location import Location, locate_url
from autopatch.storage.stores import download, objects
from autopatch.storage.stores.protocol import ABSENT, Object
from autopatch.storage.writes.upload import Upload

MODE = stat.S_IFLNK | 0o777
LONGEST = 4095  # bytes in a target, as on Linux
_MODE_FIELD = "meta:mode"  # in decimal. rclone writes octal, which for a file or a folder never reads as a link here.
_LOCATION_FIELD = "meta:autopatch-target"  # if the text has its meaning only on the node that made the link
_MOST_FOLLOWED = 40


def is_link(version: Object) -> bool:
    mode = version.attributes.get(_MODE_FIELD, "")
    return mode.isdecimal() and int(mode) & ~0o7777 == stat.S_IFLNK and 0 < version.size <= LONGEST


def create(link: Location, text: str, expect: str | None = ABSENT, meant: Location | None = None) -> str:
    """Returns the ETag. The server decides which of several processes wins."""
    body = os.fsencode(text)
    if len(body) > LONGEST:
        raise error(errno.ENAMETOOLONG, link)
    attributes = {_MODE_FIELD: str(MODE)} | ({_LOCATION_FIELD: quote(meant.url, safe=":/")} if meant else {})
    try:
        with Upload(link, expect=expect, attributes=attributes | objects.OUR_OWN) as upload:
            upload.write(body)
            return upload.commit()
    except OSError as cause:
        raise error(errno.EEXIST, link) if means_changed(cause) else cause from None


def read(link: Location) -> str:
    return os.fsdecode(_fetch(link)[1])


def _fetch(link: Location) -> tuple[Object, bytes]:
    if not is_link((found := download.first_block(link))[0]):
        raise error(errno.EINVAL, link)
    return found


def target_of(link: Location, text: str) -> Location | None:
    """None for a path on the local disk. Whoever can write to a bucket must not steer us to local files."""
    return locate_url(text) or (None if os.path.isabs(text) else locate_url(f"{link.parent.url}/{text}"))


def follow(link: Location, path: Location, fetched: tuple[Object, bytes] | None = None) -> Location:
    """Where `path` leads, which is the link or lies below it. It keeps the caller's spelling, for errors."""
    if path.links_followed >= _MOST_FOLLOWED:
        raise error(errno.ELOOP, path)
    version, body = fetched or _fetch(link._replace(path=path.path))
    text = unquote(version.attributes.get(_LOCATION_FIELD, "")) or os.fsdecode(body)
    if not (target := target_of(link, text)) or not target.bucket or target.is_web:
        raise error(errno.ENOENT, path, f"it is a link to {text!r}, and links out of a bucket are not followed")
    below = path.key[len(link.key) + 1 :]
    return (target.child(below) if below else target)._replace(
        path=path.path,
        names_folder=path.names_folder or (target.names_folder and not below),
        links_followed=path.links_followed + 1,
    )
