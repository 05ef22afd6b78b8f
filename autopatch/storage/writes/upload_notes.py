"""Uploads in parts that have begun. Each is noted on this node, so that a dead process's can be aborted."""

import contextlib
import errno
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from autopatch.base import claims, log
from autopatch.base.originals import os
from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of
from autopatch.storage.location import Location, locate_recorded
from autopatch.storage.stores import server_of, store_of
from autopatch.storage.stores.protocol import Attributes, Multipart
from autopatch.storage.writes.json_files import read_json, write_json

_NOTE, _ASKED = "upload.json", "asked.json"
_ASKING_SECONDS = 120  # the retries of a request


@dataclass
class Note:
    location: Location
    endpoint: str
    upload_id: str = ""
    asked: tuple[float, float] | None = None  # in place of the id, if no answer gave one: when it was asked for
    claim: claims.Claim | None = None  # on its folder

    def write(self, name: str, **fields: object) -> None:
        try:
            self.claim = self.claim or claims.claim_new_folder("uploads")
            fields |= {"format": 1, "location": self.location.url, "endpoint": self.endpoint}
            write_json(os.path.join(self.claim.path, name), fields)
        except OSError as cause:  # a full disk must not stop a checkpoint that needs none
            log.info(f"cannot note an upload on this node: {cause}")

    def upload_ids(self) -> list[str]:
        """If the answer was lost, those of the uploads that the request may have begun."""
        if not self.asked:
            return [self.upload_id]
        known = {_read_note(folder, _NOTE).get("upload_id", "") for folder in claims.subfolders("uploads")}
        return store_of(self.location).empty_uploads(self.location, *self.asked, known)

    def give_up(self) -> None:
        try:
            store_of(self.location).abort_upload(self.location, self.upload_id, attempts=1)
            self.delete()
        except OSError as cause:
            log.warning(f"an unfinished upload is left on the server, for `autopatch recover` to abort: {cause}")
        finally:
            self.release()

    def delete(self) -> None:
        if self.claim:
            self.claim.delete()

    def release(self) -> None:
        """Leave it for `autopatch recover`."""
        if self.claim:
            self.claim.release()
        self.claim = None


def start(location: Location, attributes: Attributes, *, copies: bool) -> tuple[Multipart, Note]:
    note, since = Note(location, server_of(location).endpoint), time.time()
    note.write(_ASKED, since=since, until=since + _ASKING_SECONDS)
    try:
        multipart = store_of(location).start_upload(location, attributes, copies=copies)
    except OSError as cause:
        if cause.errno in (errno.EACCES, errno.ENOENT) or kind_of(cause) == NOT_UNDERSTOOD:
            note.delete()
        note.release()
        raise
    if multipart.was_resent:  # an earlier try may have begun an upload too, so its note stays
        note.write(_ASKED, since=since, until=time.time())
        note.release()
    note.upload_id = multipart.id
    note.write(_NOTE, upload_id=multipart.id)
    return multipart, note


def abandoned() -> Iterator[Note]:
    """Those whose process has ended. The caller deletes or releases each."""
    for claim in claims.abandoned("uploads"):
        fields = _read_note(claim.path, _NOTE) or _read_note(claim.path, _ASKED)
        if location := locate_recorded(fields.get("location")):
            asked = None if "upload_id" in fields else (fields["since"], fields["until"])
            yield Note(location, fields["endpoint"], fields.get("upload_id", ""), asked, claim)
        else:  # it was killed before it had written the note
            claim.delete()


def _read_note(folder: str, name: str) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError):
        return dict(read_json(os.path.join(folder, name)))
    return {}
