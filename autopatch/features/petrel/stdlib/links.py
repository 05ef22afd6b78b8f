import errno
import os
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.errors import check_writable, error, unsupported
from autopatch.storage.fs.strays import before_creating
from autopatch.storage.location import Location, locate, locate_at, locate_url


@patch("os:symlink", aliases=["pathlib:_NormalAccessor.symlink"])
def symlink(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Make a link in a bucket, as one small object. Raise ENOTSUP for one that leads to the local disk.

    Why: scripts keep `latest.pth` as a link. Those that can copy instead look for that error.
    """
    if not (link := locate_at(dst, kwargs.get("dir_fd"), follow=False)):
        before_creating(dst)
        return original(src, dst, *args, **kwargs)
    check_writable(link)
    try:
        return fs.tree.make_link(link, text := os.fsdecode(src), _target(text, link))
    except OSError as cause:
        cause.filename = named.path if (named := locate_url(src)) else os.fspath(src)
        cause.filename2 = os.fspath(dst)
        raise


def _target(text: str, link: Location) -> Location:
    if "\0" in text:
        raise ValueError("embedded null byte")
    if not text:
        raise error(errno.ENOENT, link)
    folder = link.parent.url if link.links_followed else os.path.dirname(os.fsdecode(link.path))
    if not (meant := locate_url(text) or locate(os.path.join(folder, text))):
        raise unsupported(link, "links to the local disk")
    if meant.is_web:
        raise unsupported(link, "links to the web")
    return meant


@patch("os:readlink", aliases=["pathlib:_NormalAccessor.readlink"])
def readlink(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Read a link in a bucket.

    Why: scripts find out which checkpoint is the latest.
    """
    if not (location := locate_at(path, kwargs.get("dir_fd"), follow=False)):
        return original(path, *args, **kwargs)
    if not fs.lookup.is_link(location):
        fs.lookup.stat(location)
        raise error(errno.EINVAL, location)
    text = fs.links.read(fs.lookup.resolve(location, follow=False))
    return os.fsencode(text) if isinstance(location.path, bytes) else text


@patch("os:link", aliases=["pathlib:_NormalAccessor.link"])
def refuse_links(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Raise ENOTSUP for a hard link in a bucket or into one.

    Why: callers that can copy instead look for this error.
    """
    if location := locate_at(dst, kwargs.get("dst_dir_fd"), follow=False) or locate_at(src, kwargs.get("src_dir_fd")):
        raise unsupported(location, "hard links")
    before_creating(dst)
    return original(src, dst, *args, **kwargs)
