"""Listings, with ListObjectsV2 or, where a server has only that, with the first version."""

import errno
from collections.abc import Callable, Iterator
from urllib.parse import unquote_plus
from xml.etree.ElementTree import Element

from autopatch.storage.errors import NOT_UNDERSTOOD, error, ignoring, kind_of, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores.protocol import Object, Page
from autopatch.storage.stores.s3 import dialect, refusals, wire
from autopatch.storage.stores.s3.client import parse_xml, request
from autopatch.storage.workers import for_each

# Not with the first version: OBS then gives the same page for ever.
_V2 = {"list-type": "2", "encoding-type": "url"}
_AT_ONCE = 16


def pages(folder: Location, prefix: str, *, recursive: bool, page_size: int, after: str = "") -> Iterator[Page]:
    query = {"max-keys": str(page_size), "prefix": prefix} | ({} if recursive else {"delimiter": "/"})
    root, query = _first(folder, query, after)
    is_empty = True
    while True:
        page = _page_in(root, folder)
        name, place = _next_place(root, page, query)
        if page.folders and prefix[-1:] in ("", "/") and _lists_deleted_folders(folder):
            page = page._replace(folders=_with_keys(folder, page.folders))
        if page.objects or page.folders:  # a server may send an empty page that is not the last
            is_empty = False
            yield page
        if not _is_cut(root):
            break
        if not place or place == query.get(name):
            raise error(errno.EPROTO, folder, "the server cut a listing short, and does not say where it goes on")
        root = _ask(folder, query := query | {name: place})
    if (
        is_empty
        and prefix.endswith("/")
        and dialect.of(folder).capabilities.real_folders
        and not _lists_deleted_folders(folder)
    ):
        # No listing shows a folder that never had a marker, once it has no keys.
        with ignoring(means_no_object):
            found = wire.object_in(request("HEAD", folder.at(prefix)), folder.at(prefix))
            yield Page([Object(found.location, 0, "", found.uploaded_ns)], [])


def _first(folder: Location, query: dict[str, str], after: str) -> tuple[Element, dict[str, str]]:
    """The first page, and the query that the server has understood."""
    learnt = dialect.of(folder)
    if learnt.lists_v2:
        with ignoring(lambda cause: kind_of(cause) == NOT_UNDERSTOOD and not learnt.is_express):
            root = _ask(folder, _V2 | query | ({"start-after": after} if after else {}))
            if not _is_cut(root) or root.findtext("NextContinuationToken"):
                return root, _V2 | query
    root = _ask(folder, query | ({"marker": after} if after else {}))
    learnt.lists_v2 = False
    return root, query


def _ask(folder: Location, query: dict[str, str]) -> Element:
    try:
        return parse_xml(request("GET", folder, query, on_bucket=True), folder)
    except OSError as cause:
        raise wire.not_s3(folder) if means_no_object(cause) else cause from None


def _lists_deleted_folders(folder: Location) -> bool:
    """MinIO and SeaweedFS do, for as long as they keep old versions of their files."""
    learnt = dialect.of(folder)
    return (learnt.is_minio or learnt.capabilities.real_folders) and is_versioned(folder)


def is_versioned(location: Location) -> bool:
    """Now or at some time."""
    learnt = dialect.of(location)
    if learnt.is_versioned is None:
        status = None
        with ignoring(lambda cause: refusals.behind(cause).is_final):  # an object's version id will tell instead
            status = parse_xml(request("GET", location, {"versioning": ""}, on_bucket=True), location).findtext(
                "Status"
            )
        learnt.is_versioned = learnt.is_versioned or bool(status)
    return learnt.is_versioned


def _with_keys(folder: Location, prefixes: list[str]) -> list[str]:
    found = set()

    def look(prefix: str) -> None:
        if any(pages(folder, prefix, recursive=True, page_size=1)):
            found.add(prefix)

    for_each(look, prefixes, _AT_ONCE)
    return [prefix for prefix in prefixes if prefix in found]


def _is_cut(root: Element) -> bool:
    return root.findtext("IsTruncated") == "true"


def _next_place(root: Element, page: Page, query: dict[str, str]) -> tuple[str, str]:
    if "list-type" in query:
        return "continuation-token", root.findtext("NextContinuationToken", "")
    last = max((*(each.location.key for each in page.objects[-1:]), *page.folders[-1:]), default="")
    return "marker", root.findtext("NextMarker") or last  # AWS gives none without a delimiter


def _page_in(root: Element, folder: Location) -> Page:
    decode: Callable[[str], str] = unquote_plus if root.findtext("EncodingType") == "url" else str
    page = Page([], [decode(each.findtext("Prefix", "")) for each in root.iterfind("CommonPrefixes")])
    for each in root.iterfind("Contents"):
        location = folder.at(decode(each.findtext("Key", "")))
        size, etag = int(each.findtext("Size", "0")), each.findtext("ETag", "")
        page.objects.append(Object(location, size, etag, wire.listed_time_ns(each.findtext("LastModified", ""))))
    return page
