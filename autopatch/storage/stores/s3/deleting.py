"""Deleting objects: one, many, or their versions."""

import errno
import re
from collections.abc import Sequence
from itertools import groupby
from xml.sax.saxutils import escape

from autopatch.base import log
from autopatch.storage.errors import NOT_UNDERSTOOD, ignoring, kind_of, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores import objects
from autopatch.storage.stores.s3 import dialect, listing, refusals, wire
from autopatch.storage.stores.s3.client import parse_xml, request
from autopatch.storage.workers import for_each

_BATCH = 1000
_BATCH_THREADS, _SINGLE_THREADS = 4, 16
_BATCH_WORK = 2**30  # deleting a thousand objects may take as long as copying this much
_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")


def delete(location: Location, expect: str | None = None) -> str:
    """Returns the version id of the delete marker, if that is all that the server has made."""
    learnt = dialect.of(location)
    try:
        answer = request("DELETE", location, headers={"If-Match": learnt.spelt(expect)} if expect else {})
    except PermissionError:
        learnt.capabilities.deletes = False
        raise
    learnt.capabilities.deletes = True
    marker = answer.headers.get("x-amz-version-id", "")
    if marker and _is_marker(location) and learnt.capabilities.real_folders and objects.TRIAL not in location.key:
        log.warning(f"the bucket {location.bucket!r} {objects.FOLDERS_STAY}")
    return marker


def delete_many(locations: Sequence[Location]) -> None:
    """A real folder can go only when it is empty, so markers come last, the deepest first."""
    _one_by_one([each for each in locations if _NOT_IN_XML.search(each.key)])
    plain = sorted((each for each in locations if not _NOT_IN_XML.search(each.key)), key=_turn)
    batches = [plain[at : at + _BATCH] for at in range(0, len(plain), _BATCH)]
    for_each(_delete_batch, [batch for batch in batches if not _is_marker(batch[-1])], _BATCH_THREADS)
    for batch in batches:
        if _is_marker(batch[-1]):
            _delete_batch(batch)


def _is_marker(location: Location) -> bool:
    return location.key.endswith("/")


def _turn(location: Location) -> tuple[bool, int]:
    return (True, -location.key.count("/")) if _is_marker(location) else (False, 0)


def _delete_batch(batch: Sequence[Location]) -> None:
    first, learnt = batch[0], dialect.of(batch[0])
    if learnt.deletes_in_batches:
        keys = "".join(f"<Object><Key>{escape(each.key)}</Key></Object>" for each in batch)
        body = f"<Delete><Quiet>true</Quiet>{keys}</Delete>".encode()
        headers = wire.checksum(first, body)
        try:
            answer = request("POST", first, {"delete": ""}, headers, body, on_bucket=True, server_work=_BATCH_WORK)
            # Alone, each of these is retried or raises its own error.
            batch = [first.at(each.findtext("Key", "")) for each in parse_xml(answer, first).iterfind("Error")]
        except OSError as cause:
            if kind_of(cause) == NOT_UNDERSTOOD:
                learnt.deletes_in_batches = False
            elif not refusals.behind(cause).is_by_policy:  # a policy for one prefix may judge it by the bucket
                raise
    _one_by_one(batch)


def _one_by_one(locations: Sequence[Location]) -> None:
    for _, together in groupby(sorted(locations, key=_turn), key=_turn):
        for_each(_delete_if_there, together, _SINGLE_THREADS)


def _delete_if_there(location: Location) -> None:
    with ignoring(means_no_object):
        delete(location)


def delete_version(location: Location, version_id: str) -> bool:
    try:
        request("DELETE", location, {"versionId": version_id})
    except OSError as cause:
        if cause.errno == errno.ENOENT or refusals.behind(cause).status == 501:  # R2 names versions, and keeps none
            return False
        raise
    return True


def purge(location: Location) -> bool:
    marker = ""
    with ignoring(means_no_object):
        marker = delete(location)
    if not marker and dialect.of(location).is_minio and listing.is_versioned(location):
        marker = "null"  # it does not say so where versioning has been suspended
    versions = [*dialect.of(location).trial_versions.pop(location.key, []), marker]
    try:
        # The marker comes last, or what it hides would come back. Without one, the server keeps no versions.
        for version_id in dict.fromkeys(versions) if marker else ():
            delete_version(location, version_id)
    except OSError as cause:
        if not refusals.behind(cause).is_final:
            raise
        return False
    return True
