"""Where a new file goes: behind any links, and never in the place of a folder or below a file."""

import errno
from typing import NamedTuple

from autopatch.storage import pending_writes
from autopatch.storage.errors import check_writable, error
from autopatch.storage.fs import links, lookup
from autopatch.storage.location import Location
from autopatch.storage.stores import objects, server_of, store_of
from autopatch.storage.stores.protocol import Page
from autopatch.storage.writes import drafts

_NAMES = 16  # in a listing. Such as `name.tmp` come between `name` and `name/`.
_MOST_FOLDERS = 1024

_last_keys: dict[str, str] = {}  # by folder, the last that this process has meant to write there


class _Glance(NamedTuple):
    size: int | None  # of the object of this name
    is_a_folder: bool
    has_parent: bool = False  # it was seen to be a folder


def where_to_write(location: Location, *, follow: bool = True) -> Location:
    """This also finds a wrong bucket, key or endpoint now, and not when the file is closed."""
    check_writable(location)
    pending_writes.wait(pending_writes.before_writing, location)
    if not location.key:
        lookup.stat(location)
        raise error(errno.EISDIR, location)
    with lookup.if_allowed_to_list():
        size, is_a_folder, has_parent = _glance(location)
        if is_a_folder:
            raise error(errno.EISDIR, location)
        target = None
        if size is None:
            target = None if has_parent else lookup.behind_link_above(location)
        elif follow and 0 < size <= links.LONGEST and (entry := objects.head(location)):
            target = lookup.next_link(location, entry)
        if target:
            return where_to_write(target, follow=follow)
    if location.names_folder:
        raise error(errno.EISDIR, location)
    return location


def _glance(location: Location) -> _Glance:
    can = server_of(location).capabilities
    if can.lists_any_prefix:
        with lookup.if_allowed_to_list():
            neighbour = None if can.real_folders else _last_keys.pop(location.parent.url, None)
            found = _glance_from(neighbour, location) if neighbour else _glance_at_name(location)
            if len(_last_keys) >= _MOST_FOLDERS:
                _last_keys.clear()
            if location.parent.key:
                _last_keys[location.parent.url] = location.key
            return found
    present = store_of(location).peek(location)
    return _Glance(present.size if present else None, lookup.is_known_folder(location))


def _glance_at_name(location: Location) -> _Glance:
    """One listing shows both an object and a folder of this name."""
    page = next(store_of(location).pages(location, location.key, recursive=False, page_size=_NAMES), Page([], []))
    sizes = {each.location.key: each.size for each in page.objects}
    names = [*sizes, *page.folders]
    may_come_later = len(names) >= _NAMES and max(names) < location.prefix
    # The name may be that of a folder of which only old versions are left.
    is_a_folder = bool(drafts.inside(location)) or (
        (location.prefix in names or may_come_later) and lookup.is_listed(location)
    )
    return _Glance(sizes.get(location.key), is_a_folder)


def _glance_from(neighbour: str, location: Location) -> _Glance:
    """A listing that takes in the last file too shows the folder as well, which saves asking about that."""
    folder = location.parent
    after = min(neighbour, location.key)[:-1]
    pages = store_of(location).pages(location, folder.prefix, recursive=True, page_size=_NAMES, after=after)
    sizes = {each.location.key: each.size for each in next(pages, Page([], [])).objects}
    if len(sizes) >= _NAMES and max(sizes) < location.prefix:  # it ends too soon
        return _glance_at_name(location)._replace(has_parent=True)
    is_a_folder = bool(drafts.inside(location)) or any(key.startswith(location.prefix) for key in sizes)
    return _Glance(sizes.get(location.key), is_a_folder, bool(sizes))
