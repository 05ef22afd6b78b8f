"""S3 cannot append. So the object is rewritten, on condition that nobody else has done so meanwhile.

Bytes must arrive once, even if the answer was lost or their writer was killed. The object's metadata says how far each
of its last writers has come. For a writer that has dropped off that list, a note of the attempt says where to look.
"""

import contextlib
import errno
import random
import time
from typing import NamedTuple

from autopatch.base.originals import os
from autopatch.storage import changes
from autopatch.storage.errors import INFERRED, RESENT, error, kind_of, means_changed, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores import download, server_of
from autopatch.storage.stores.protocol import ABSENT, Object
from autopatch.storage.writes import versions
from autopatch.storage.writes.json_files import read_json, write_json
from autopatch.storage.writes.upload import MOST_WRITERS, PART, Upload, size_for_one_piece, writers_of

APPENDED = "meta:autopatch-appended"
_COMPETE_SECONDS = 300
_AT_ONCE_SECONDS = 0.1  # well within the pause of a log's rename, which MinIO needs as it ignores some conditions
_COPY_STEP = 8 * PART
_jitter = random.SystemRandom()


class _Attempt(NamedTuple):
    start: int  # in the spool's data
    stop: int
    at: int  # in the object
    after: dict[str, int]  # the writers before


# The object, its first block, and whether a refusal has been taken for its absence
_Found = tuple[Object | None, bytes, bool]
_looked_at: dict[str, tuple[float, bytes, _Found]] = {}  # one URL, with the time and the token of the answer


def look_at(location: Location) -> Object | None:
    """For an open in append mode. If the append follows at once, it builds on this answer and saves a request."""
    _looked_at.clear()
    _looked_at[location.url] = looked = time.monotonic(), changes.token(location), _find(location)
    return looked[2][0]


def append(location: Location, writer: str, descriptor: int, new: range, note: str) -> None:
    """Add the bytes `new` of a file. `note` is the path at which to note each attempt."""
    started = time.monotonic()
    can = server_of(location).capabilities
    while True:
        copied_parts = can.copies_parts
        try:
            return _try(location, writer, descriptor, new, note)
        except OSError as cause:
            waited = time.monotonic() - started
            if not (means_changed(cause) or can.copies_parts != copied_parts) or waited > _COMPETE_SECONDS:
                raise
        time.sleep(_jitter.uniform(0, min(waited, 1)))


def _try(location: Location, writer: str, descriptor: int, new: range, note: str) -> None:
    present, first_block, may_be_hidden = _find(location)
    writers = writers_of(present) if present else {}
    start = max(new.start, writers.pop(writer, 0) or _arrived_unlisted(present, descriptor, note))
    if present and start >= new.stop:
        return
    old_size = present.size if present else 0
    attempt = _Attempt(start, new.stop, old_size, dict(writers))
    expect, attributes = (present.etag, dict(present.attributes)) if present else (ABSENT, {})
    attributes[APPENDED] = "1"
    size = old_size + new.stop - start
    whole = size_for_one_piece(location, size)
    writers[writer] = new.stop
    with Upload(
        location, expect=expect, attributes=attributes, writers=writers, size=size, in_one_piece=whole
    ) as upload:
        if present and present.size >= PART and not whole and server_of(location).capabilities.copies_parts:
            upload.begin_with(present, then=new.stop - start)
        elif present:
            upload.write(first_block)
            upload.write_object(present, len(first_block))
        upload.write_from(descriptor, range(start, new.stop))
        with contextlib.suppress(OSError):  # a full disk must not keep a log from being sent
            write_json(note, attempt._asdict())
        try:
            upload.commit()
        except OSError as cause:
            if means_changed(cause) and kind_of(cause) != RESENT:  # it has not arrived, however alike the lines are
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(note)
                if may_be_hidden and _find(location)[2]:
                    raise error(errno.EACCES, location, "it exists, and the policy must allow s3:GetObject") from None
            raise
    if present and APPENDED in present.attributes and present.version_id != upload.version_id:
        versions.drop(location, present.version_id)  # the new version begins with all of it


def _find(location: Location) -> _Found:
    if looked := _looked_at.pop(location.url, None):
        asked, token, found = looked
        if time.monotonic() - asked < _AT_ONCE_SECONDS and changes.is_current(location, token):
            return found
    try:
        return *download.first_block(location), False
    except OSError as cause:
        if not means_no_object(cause):
            raise
        return None, b"", kind_of(cause) == INFERRED


def _arrived_unlisted(present: Object | None, descriptor: int, note: str) -> int:
    """How far the last attempt came, if its writer can have been pushed off the object's list since."""
    if not present or len(writers := writers_of(present)) < MOST_WRITERS:
        return 0
    try:
        attempt = _Attempt(**read_json(note))
    except (FileNotFoundError, ValueError):  # a power cut may leave it empty
        return 0
    shift = attempt.at - attempt.start
    if attempt.after.items() & writers.items() or attempt.stop + shift > present.size:  # older ones go first
        return attempt.start
    for start in range(attempt.start, attempt.stop, _COPY_STEP):
        ours = os.pread(descriptor, min(_COPY_STEP, attempt.stop - start), start)
        if ours != download.read_range(present, range(start + shift, start + shift + len(ours))):
            return attempt.start
    return attempt.stop
