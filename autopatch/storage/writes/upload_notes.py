"""Uploads in parts that have begun. Each is noted on this node, so that a dead process's can be aborted."""

import contextlib
import errno
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from autopatch.base import log, workspace
from autopatch.base.originals import open, os, shutil
from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of
from autopatch.storage.location import Location, locate
from autopatch.storage.stores import server_of, store_of
from autopatch.storage.stores.protocol import Attributes, Multipart

_NOTE, _ASKED = "upload.json", "asked.json"
_ASKING_SECONDS = 120  # the retries of a request


@dataclass
class Note:
    location: Location
    endpoint: str
    upload_id: str = ""
    asked: tuple[float, float] | None = None  # in place of the id, if no answer gave one: when it was asked for
    folder: tuple[str, int] | None = None  # with the descriptor that claims it

    def write(self, name: str, **fields: object) -> None:
        try:
            self.folder = self.folder or workspace.new_claimed_folder("uploads")
            fields |= {"format": 1, "location": self.location.url, "endpoint": self.endpoint}
            workspace.write_json(os.path.join(self.folder[0], name), fields)
        except OSError as cause:  # a full disk must not stop a checkpoint that needs none
            log.info(f"cannot note an upload on this node: {cause}")

    def upload_ids(self) -> list[str]:
        """If the answer was lost, those of the uploads that the request may have begun."""
        if not self.asked:
            return [self.upload_id]
        known = {_read_note(folder, _NOTE).get("upload_id", "") for folder in _folders()}
        return store_of(self.location).empty_uploads(self.location, *self.asked, known)

    def abort_upload(self, attempts: int) -> None:
        try:
            store_of(self.location).abort_upload(self.location, self.upload_id, attempts)
            self.delete()
        finally:
            self.release()

    def delete(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder[0], ignore_errors=True)
        self.release()

    def release(self) -> None:
        """Leave it for `autopatch recover`."""
        folder, self.folder = self.folder, None
        if folder:
            os.close(folder[1])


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
    for folder in _folders():
        if (claim := workspace.claim(folder)) is None:
            continue
        fields = _read_note(folder, _NOTE) or _read_note(folder, _ASKED)
        if location := locate(fields.get("location")):
            asked = None if "upload_id" in fields else (fields["since"], fields["until"])
            yield Note(location, fields["endpoint"], fields.get("upload_id", ""), asked, (folder, claim))
        else:  # it was killed before it had written the note
            shutil.rmtree(folder, ignore_errors=True)
            os.close(claim)


def _folders() -> list[str]:
    return [entry.path for entry in os.scandir(workspace.folder("uploads"))]


def _read_note(folder: str, name: str) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError), open(os.path.join(folder, name), encoding="utf-8") as file:
        return dict(json.load(file))
    return {}
