from collections.abc import Iterator
from typing import Any

from autopatch.engine.patch import Function, patch, setup
from autopatch.features import Order
from autopatch.features.http import why_not_borrow
from autopatch.storage import fs
from autopatch.storage.location import Location, locate, locate_url, served

_OUTSIDE = Order.STORAGE - 1


def _address(path: Any) -> Location | None:
    location = locate_url(path)
    return location if location and location.is_web else None


@setup()
def web_addresses() -> Iterator[None]:
    """Make locations of `http://` and `https://` addresses. Buckets are locations only if petrel is on too.

    Why: the patches that serve buckets then serve the web.
    """
    served.web, served.buckets = True, bool(why_not_borrow())
    yield
    served.web, served.buckets = False, True


@patch("shutil:copy", "shutil:copy2", order=_OUTSIDE)
def name_downloads(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Leave a web address's query out of the name of its copy in a folder.

    Why: it may be a signature, and it hides the suffix.
    """
    location = _address(src)
    return original(location.url if location else src, dst, *args, **kwargs)


@patch("shutil:unpack_archive")
def tell_archives_format(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Unpack an archive whose web address has a query.

    Why: the format is told by the suffix, which the query hides.
    """
    location = _address(filename)
    return original(location.url if location else filename, *args, **kwargs)


@patch("shutil:copyfile", order=_OUTSIDE)
def download_once(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Copy from a web address to the disk without asking for its size first.

    Why: `copyfile` does so twice, and where the server states no length each time is a download.
    """
    if not (location := _address(src)) or locate(dst):
        return original(src, dst, *args, **kwargs)
    fs.copying.copy_to_disk(location, dst)
    return dst


@patch("shutil:copymode")
def keep_own_mode(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Leave the copy of a web address with the mode that it was made with.

    Why: the web has no modes, and asking may be another download.
    """
    return None if _address(src) else original(src, dst, *args, **kwargs)
