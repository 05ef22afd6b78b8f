"""What only trying shows about a server. Each is tried once for a bucket, when a write first depends on it."""

from collections.abc import Sequence

from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of, means_changed
from autopatch.storage.location import Location
from autopatch.storage.stores import objects, server_of, store_of
from autopatch.storage.writes import upload_notes

SMALLEST_PART = 5 * 2**20


def obeys_conditions_in_parts(location: Location) -> bool:
    """Ceph 16 ignores them without a word."""
    can = server_of(location).capabilities
    if can.conditional_multipart is None:
        try:
            _upload_parts(location, [1], expect="0" * 32)
            can.conditional_multipart = False
        except OSError as cause:
            if not _is_refused(cause):
                raise
            can.conditional_multipart = means_changed(cause)
    return can.conditional_multipart


def takes_unequal_parts(location: Location) -> bool:
    """R2 does not, and says so only when the whole upload has been sent."""
    can = server_of(location).capabilities
    if can.unequal_parts is None:
        try:
            objects.check_may_delete_beside(location)
            _upload_parts(location, [SMALLEST_PART, SMALLEST_PART + 1, 1])
            can.unequal_parts = True
        except OSError as cause:
            if not _is_refused(cause):
                raise
            can.unequal_parts = False  # every server takes equal ones
    return can.unequal_parts


def _is_refused(cause: OSError) -> bool:
    return isinstance(cause, PermissionError) or means_changed(cause) or kind_of(cause) == NOT_UNDERSTOOD


def _upload_parts(location: Location, sizes: Sequence[int], expect: str | None = None) -> None:
    with objects.trial_beside(location) as trial:
        if expect:  # MinIO ignores it for a missing key
            store_of(trial).put(trial, b"", objects.OUR_OWN)
        multipart, note = upload_notes.start(trial, objects.OUR_OWN, copies=False)
        try:
            receipts = [multipart.put_part(number, bytes(size)) for number, size in enumerate(sizes, start=1)]
            multipart.complete(receipts, sum(sizes), expect)
        except BaseException:
            note.give_up()
            raise
        note.delete()


def old_versions(location: Location) -> str:
    """Of a bucket that names versions. A server that ignored the name in a delete would delete the present one."""
    store, can = store_of(location), server_of(location).capabilities
    if can.old_versions is None:
        try:
            with objects.trial_beside(location) as trial:
                older = store.put(trial, b"older", objects.OUR_OWN).version_id
                store.put(trial, b"newer", objects.OUR_OWN)
                is_deleted = older and store.delete_version(trial, older) and objects.head(trial)
                can.old_versions = "deletable" if is_deleted else "none"
        except OSError as cause:
            if not _is_refused(cause):
                raise
            can.old_versions = "kept"
    return can.old_versions
