"""Listing folders, and making and removing what is in them."""

import errno
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from itertools import chain

from autopatch.base import log
from autopatch.base.originals import os
from autopatch.storage import changes, pending_writes
from autopatch.storage.ahead import planning
from autopatch.storage.errors import check_writable, error, ignoring, means_changed
from autopatch.storage.fs import destinations, leases, links, listing_cache, lookup
from autopatch.storage.location import Location, mounts, remote_cwd
from autopatch.storage.stores import objects, server_of, store_of
from autopatch.storage.stores.protocol import ABSENT, Object
from autopatch.storage.writes import drafts
from autopatch.storage.writes.upload import Upload

_TRIES_IN_CONFLICT = 20
_UNUSABLE_NAMES = ("", ".", "..")

_existing_is_fine = ContextVar("existing_is_fine", default=False)


def entries(folder: Location, *, follow: bool = True) -> Iterator[tuple[str, bool]]:
    """Each name in a folder, and whether it is a folder, which a link never is. Raises at once if there is none."""
    pending_writes.wait(pending_writes.before_reading, folder)
    if not folder.bucket:
        # A run without autopatch leaves a local folder `s3:`. A walk of its parent must not go on into every bucket.
        if not os.fsdecode(folder.path).endswith("://"):
            raise error(errno.ENOTSUP, folder, "to list the buckets, write s3://")
        return ((name, True) for name in store_of(folder).buckets(folder))
    if (remembered := listing_cache.current.get()) and remembered.url == folder.url:
        return iter(remembered.is_folder.items())
    unsent = [draft.address.key for draft in drafts.inside(folder)]
    pages = objects.pages(folder, recursive=False)
    first = next(pages, None)
    if not first and not unsent and folder.key:
        if not follow:
            raise error(errno.ENOENT, folder)
        return entries(lookup.instead_of_missing(folder, could_be_entry=True))
    listed = (
        [each.location.key for each in page.objects] + page.folders for page in chain(filter(None, [first]), pages)
    )
    return _named(folder, chain(unsent, chain.from_iterable(listed)))


def _named(folder: Location, keys: Iterator[str]) -> Iterator[tuple[str, bool]]:
    seen: dict[str, str] = {}
    for key in keys:
        name, slash, _ = key.removeprefix(folder.prefix).partition("/")
        if key == folder.prefix or seen.get(name) == slash or (not slash and leases.is_lease(name)):
            continue
        if name in seen:
            log.warning(f"{folder.child(name).url} is both a file and a folder; listings show only one of them")
            continue
        if name in _UNUSABLE_NAMES or not key.startswith(folder.prefix):
            log.warning(f"{folder.url} holds keys that no path can name, such as {key!r}; listings leave them out")
            continue
        seen[name] = slash
        yield name, bool(slash)
    planning.note_listing(folder, [name for name in seen if not seen[name]], [name for name in seen if seen[name]])


def check_listings_show_all(folder: Location) -> None:
    """Before a folder is copied by its listings and then deleted."""
    keys = {each.location.key.removeprefix(folder.prefix) for each in objects.everything_in(folder)} - {""}
    for key in sorted(keys):
        below_file = any(key[:at] in keys for at, letter in enumerate(key) if letter == "/")
        if below_file or any(name in _UNUSABLE_NAMES for name in key.removesuffix("/").split("/")):
            reason = f"listings leave out the key {folder.prefix + key!r}, so moving the folder would lose it"
            raise error(errno.EINVAL, folder, reason)


def make_folder(location: Location, *, needs_parent: bool = True) -> None:
    """A policy may allow making a folder, and no look at its name or its parent."""
    check_writable(location)
    for is_taken in (lookup.entry_at, lookup.holds_keys):
        with lookup.if_allowed_to_list():
            if is_taken(location):
                raise error(errno.EEXIST, location)
    is_mount = any(mount.remote == location.url for mount in mounts)  # the program cannot name its parent
    if needs_parent and location.parent.key and not is_mount and (target := _instead_of_orphan(location)):
        return make_folder(target)
    return objects.put_marker(location) if _existing_is_fine.get() else _create_marker(location)


def _instead_of_orphan(location: Location) -> Location | None:
    """None if its parent is a folder, or may be one. Else where a link leads, or ENOENT or ENOTDIR."""
    with lookup.if_allowed_to_list():
        return None if lookup.is_listed(location.parent) else lookup.instead_of_missing(location)
    return lookup.behind_link_above(location)


def with_parents(location: Location, make: Callable[[], object], *, exist_ok: bool) -> None:
    """Around `makedirs` and its like. A policy for one prefix refuses the folders above it, which need no making."""
    check_writable(location)
    if not remote_cwd and _is_made_simply(location, exist_ok):
        return
    token = _existing_is_fine.set(exist_ok)  # then nobody relies on being the only one
    try:
        with lookup.if_allowed_to_list():
            make()
            return
        with ignoring(lambda cause: exist_ok and cause.errno == errno.EEXIST and lookup.holds_keys(location)):
            make_folder(location, needs_parent=False)
    finally:
        _existing_is_fine.reset(token)


def _is_made_simply(folder: Location, exist_ok: bool) -> bool:
    """The two usual cases: it is there already, or only its own name is missing."""
    if not folder.key or not server_of(folder).capabilities.lists_any_prefix:
        return False
    with lookup.if_allowed_to_list():
        if lookup.is_listed(folder):
            return exist_ok
        if not lookup.entry_at(folder) and (not folder.parent.key or lookup.is_listed(folder.parent)):
            objects.put_marker(folder) if exist_ok else _create_marker(folder)
            return True
    return False


def make_link(link: Location, text: str, meant: Location) -> None:
    """`meant` is where the text leads in this process, which may have mapped folders or local links."""
    check_writable(link)
    if lookup.holds_keys(link) or lookup.entry_at(link):
        raise error(errno.EEXIST, link)
    if link.names_folder:
        raise error(errno.ENOENT, link)
    elsewhere = links.target_of(link, text)
    is_portable = elsewhere and elsewhere.url == meant.url
    links.create(destinations.where_to_write(link, follow=False), text, meant=None if is_portable else meant)


def make_folders(location: Location) -> None:
    """As `os.makedirs` with `exist_ok`."""

    def make() -> None:
        if location.parent.key and not lookup.exists(location.parent):
            make_folders(location.parent)
        with ignoring(lambda cause: cause.errno == errno.EEXIST and lookup.is_folder(location)):
            make_folder(location)

    with_parents(location, make, exist_ok=True)


def _create_marker(folder: Location) -> None:
    """The server decides, so `mkdir` works as a lock between nodes."""
    if server_of(folder).capabilities.real_folders:  # SeaweedFS lets several win
        with leases.held_on(folder):
            if lookup.holds_keys(folder):
                raise error(errno.EEXIST, folder)
            objects.put_marker(folder)
        return
    for tries_left in reversed(range(_TRIES_IN_CONFLICT)):
        try:
            with Upload(folder._replace(key=folder.prefix), expect=ABSENT, attributes=objects.OUR_OWN) as upload:
                upload.commit()
            return
        except OSError as cause:
            if not means_changed(cause):
                raise
        # AWS also refuses while the winner's request is still under way, and `makedirs` would then find no folder.
        if not tries_left or lookup.holds_keys(folder):
            raise error(errno.EEXIST, folder)
        time.sleep(0.1)


def remove_folder(location: Location) -> None:
    check_writable(location)
    if not location.key:
        lookup.stat(location)
        raise error(errno.EBUSY, location, "a bucket is not removed as a folder is")
    if location.ends_in_dots:
        raise error(errno.EINVAL, location)
    if drafts.inside(location):
        raise error(errno.ENOTEMPTY, location)
    hidden = []
    for key in _keys_in(location, page_size=2):
        if key != location.prefix and not leases.is_lease(key):
            raise error(errno.ENOTEMPTY, location)
        hidden.append(key)
    if not hidden:
        return remove_folder(_instead_of_folder(location))
    for key in reversed(hidden):
        objects.delete(location._replace(key=key))
    return keep_parent(location)


def _instead_of_folder(location: Location) -> Location:
    """A link to a folder is not removed as one."""
    if lookup.entry_at(location):
        raise error(errno.ENOTDIR, location)
    return lookup.instead_of_missing(location)


def _keys_in(folder: Location, page_size: int) -> Iterator[str]:
    """With real folders, the empty ones too."""
    pages = objects.pages(folder, recursive=not server_of(folder).capabilities.real_folders, page_size=page_size)
    return (key for page in pages for key in (*(each.location.key for each in page.objects), *page.folders))


def remove_file(location: Location) -> None:
    check_writable(location)
    pending_writes.wait(pending_writes.before_deleting, location)
    entry = lookup.entry_at(location)
    if not entry:
        return remove_file(lookup.instead_of_file(location))
    if location.names_folder:
        raise error(errno.ENOTDIR, location)
    for draft in drafts.at(location):
        draft.abandon()
    objects.delete(location)
    return keep_parent(location)


def remove_tree(location: Location) -> None:
    """Of a bucket, everything in it."""
    check_writable(location)
    pending_writes.wait(pending_writes.before_deleting, location)
    if not location.bucket:
        raise error(errno.EBUSY, location, "refusing to empty every bucket")
    unsent = drafts.inside(location)
    for draft in unsent:
        draft.abandon()
    contents = objects.everything_in(location)
    if location.key and not contents and not unsent:
        return remove_tree(_instead_of_folder(location))
    delete_contents(contents)
    remove_emptied_folders(location)
    return keep_parent(location)


def delete_contents(contents: list[Object]) -> None:
    if locations := [each.location for each in reversed(contents)]:  # a folder's marker after its files
        with changes.writing(*locations):
            store_of(locations[0]).delete_many(locations)


def remove_emptied_folders(folder: Location) -> None:
    """Where folders are real, those that never had a marker are still there when their keys have gone."""
    if server_of(folder).capabilities.real_folders:
        for prefix in [prefix for page in objects.pages(folder, recursive=False) for prefix in page.folders]:
            remove_emptied_folders(folder.at(prefix[:-1]))
        if folder.key and set(_keys_in(folder, page_size=2)) == {folder.prefix}:
            objects.delete(folder.at(folder.prefix))


def keep_parent(location: Location) -> None:
    """A folder outlives its last entry, so one that had no marker gets one."""
    if not location.parent.key:
        return
    with lookup.if_allowed_to_list():
        pages = objects.pages(location.parent, recursive=True, page_size=1)
        keys = (each.location.key for page in pages for each in page.objects if each.etag)  # a real folder has none
        if all(map(leases.is_lease, keys)):
            objects.put_marker(location.parent)
