"""Reading objects, and telling a missing one from a forbidden one: without s3:ListBucket, AWS answers 403 for both."""

import errno
import stat
import time
from collections.abc import Callable

from autopatch.storage.errors import INFERRED, error, ignoring, means_changed, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores import objects
from autopatch.storage.stores.connections import Response, Sink
from autopatch.storage.stores.protocol import Object, Page
from autopatch.storage.stores.s3 import config, dialect, listing, refusals, wire
from autopatch.storage.stores.s3.client import request

_FOLDER_TYPES = ("application/x-directory", "httpd/unix-directory")
_EVIDENCE_SECONDS = 30  # a policy may change under a run

_readable_until: dict[tuple[str, str], float] = {}  # by folder and suffix, where nothing may be listed


def head(location: Location) -> Object:
    try:
        response = _ask("HEAD", location)
    except OSError as cause:
        if cause.errno != errno.ERANGE:
            raise
        # The HEAD was refused for stale credentials, and the GET that asked why found an empty object.
        response = request("HEAD", location)
    return _file_in(response, location)


def peek(location: Location) -> Object | None:
    with ignoring(lambda cause: _is_by_policy(cause) or means_no_object(cause)):
        return _file_in(request("HEAD", location), location)
    return None


def get(location: Location, length: int) -> tuple[Object, bytes]:
    try:
        response = _ask("GET", location, {"Range": f"bytes=0-{length - 1}"})
    except OSError as cause:
        if cause.errno != errno.ERANGE:
            raise
        response = request("GET", location)  # an empty object has no range
    return _file_in(response, location), response.body[:length]


def read(version: Object, piece: range, write: Callable[[int, memoryview], None]) -> None:
    def fetch(etag: str) -> None:
        headers = {"Range": f"bytes={piece.start}-{piece.stop - 1}", "If-Match": etag}
        sink = Sink(version.etag, len(piece), lambda offset, chunk: write(piece.start + offset, chunk))
        request("GET", version.location, headers=headers, into=sink)

    learnt, bare = dialect.of(version.location), version.etag.strip('"')
    try:
        fetch(first := learnt.spelt(version.etag))
    except OSError as cause:
        if not means_changed(cause) or first == bare or head(version.location).etag != version.etag:
            raise
        fetch(bare)  # the server takes the quotes for part of the ETag
        learnt.quotes_etags = False


def _file_in(response: Response, location: Location) -> Object:
    """A parallel file system of OBS answers for a folder too. It gives a folder's mode, and lists no such file."""
    found = wire.object_in(response, location)
    mode = found.attributes.get("meta:mode", "")
    is_folder = mode.isdecimal() and int(mode) & ~0o7777 == stat.S_IFDIR
    is_folder |= found.attributes.get("content-type") in _FOLDER_TYPES
    if is_folder and not found.size and not location.key.endswith("/") and not _is_listed(location):
        raise error(errno.ENOENT, location)
    return found


def _is_listed(location: Location) -> bool | None:
    """None if no listing may tell."""
    if dialect.of(location).capabilities.lists_any_prefix:
        with ignoring(_is_by_policy):
            page = next(listing.pages(location, location.key, recursive=False, page_size=1), Page([], []))
            return any(each.location.key == location.key for each in page.objects)
    return None


def _is_by_policy(cause: OSError) -> bool:
    return refusals.behind(cause).is_by_policy


def _ask(method: str, location: Location, headers: dict[str, str] | None = None) -> Response:
    try:
        return request(method, location, headers=headers)
    except OSError as cause:
        if _is_by_policy(cause) and _is_missing(method, location, refusals.behind(cause)):
            raise error(errno.ENOENT, location, kind=INFERRED) from None
        raise


def _is_missing(method: str, location: Location, refusal: refusals.Refusal) -> bool:
    """Only on evidence. A run that took a forbidden checkpoint for a missing one would start afresh."""
    if "s3:ListBucket" in refusal.message:  # AWS says so within one organisation
        return True
    folder, suffix = objects.folder_and_suffix(location)
    alike = folder.url, suffix
    if time.monotonic() > _readable_until.get(alike, 0):
        if (is_listed := _is_listed(location)) is not None:
            return not is_listed
        if not location.key.endswith("/") and _may_list(location):  # the top of what the policy allows
            return True
        if not _may_read_beside(location, folder):
            return False
        _readable_until[alike] = time.monotonic() + _EVIDENCE_SECONDS
    return method == "HEAD" or not peek(location)  # a GET is also refused for want of a KMS key


def _may_list(folder: Location) -> bool:
    with ignoring(_is_by_policy):
        next(listing.pages(folder, folder.prefix, recursive=False, page_size=1), None)
        return True
    return False


def _may_read_beside(location: Location, folder: Location) -> bool:
    """An object that is written for the purpose shows that, or else the folder's marker."""
    if config.cluster_of(location).credentials:
        with ignoring(_is_by_policy):
            objects.check_may_delete_beside(location)
            with objects.trial_beside(location) as trial:
                request("PUT", trial, headers=wire.for_trial(trial))
                return bool(peek(trial))
    return bool(folder.key and peek(folder.at(folder.prefix)))
