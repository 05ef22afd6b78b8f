"""Uploads in parts that have begun. Each is noted on this node, so that a dead process's can be aborted."""

import contextlib
import errno
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from autopatch.base import log, workspace
from autopatch.base.originals import open, os, shutil
from autopatch.storage import config, objects
from autopatch.storage.client import parse_xml, request
from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of
from autopatch.storage.location import Location, locate

_NOTE, _ASKED = "upload.json", "asked.json"
_ASKING_SECONDS = 120  # the retries of a request
_CLOCK_SECONDS = 2  # the Date header shows no less
_CRC32 = {"x-amz-checksum-algorithm": "CRC32"}


@dataclass
class Started:
    location: Location
    endpoint: str
    upload_id: str
    checks_crc32: bool = False
    note: tuple[str, int] | None = None  # a claimed folder
    asked: tuple[float, float] | None = None  # in place of the id, if no answer gave one: when it was asked for

    def write_note(self, name: str, **fields: object) -> None:
        try:
            self.note = self.note or workspace.new_claimed_folder("uploads")
            fields |= {"format": 1, "location": self.location.url, "endpoint": self.endpoint}
            workspace.write_json(os.path.join(self.note[0], name), fields)
        except OSError as cause:  # a full disk must not stop a checkpoint that needs none
            log.info(f"cannot note an upload on this node: {cause}")

    def abort(self, attempts: int | None = None) -> None:
        try:
            request("DELETE", self.location, {"uploadId": self.upload_id}, attempts=attempts)
        except OSError as cause:
            if cause.errno not in (errno.ECANCELED, errno.ENOENT):
                self.let_go()
                raise
        self.forget()

    def forget(self) -> None:
        if self.note:
            shutil.rmtree(self.note[0], ignore_errors=True)
        self.let_go()

    def let_go(self) -> None:
        note, self.note = self.note, None
        if note:
            os.close(note[1])


def start(location: Location, headers: Mapping[str, str], *, offer_crc32: bool) -> Started:
    """CRC32 costs a quarter of MD5. A server that checks it says so; Ceph 16 ignores it, and others refuse it."""
    started, since = Started(location, config.cluster_of(location).endpoint, ""), time.time()
    started.write_note(_ASKED, since=since, until=since + _ASKING_SECONDS)
    try:
        answer = request("POST", location, {"uploads": ""}, {**headers, **(_CRC32 if offer_crc32 else {})})
    except OSError as cause:
        if cause.errno in (errno.EACCES, errno.ENOENT) or kind_of(cause) == NOT_UNDERSTOOD:
            started.forget()
        if offer_crc32 and kind_of(cause) == NOT_UNDERSTOOD:
            return start(location, headers, offer_crc32=False)
        started.let_go()
        raise
    if answer.resent:  # an earlier try may have begun an upload too, so its note stays
        started.write_note(_ASKED, since=since, until=time.time())
        started.let_go()
    started.upload_id = parse_xml(answer, location).findtext("UploadId", "")
    started.checks_crc32 = _CRC32.items() <= answer.headers.items()
    started.write_note(_NOTE, upload_id=started.upload_id)
    return started


def abandoned() -> Iterator[Started]:
    """Those whose process has ended. The caller aborts each, or lets go of it."""
    for folder in _folders():
        if (claim := workspace.claim(folder)) is None:
            continue
        fields = _read_note(folder, _NOTE) or _read_note(folder, _ASKED)
        if location := locate(fields.get("location")):
            asked = None if "upload_id" in fields else (fields["since"], fields["until"])
            yield Started(location, fields["endpoint"], fields.get("upload_id", ""), note=(folder, claim), asked=asked)
        else:  # it was killed before it had written the note
            shutil.rmtree(folder, ignore_errors=True)
            os.close(claim)


def unanswered(location: Location, since: float, until: float) -> list[str]:
    """The uploads that a request may have begun although its answer was lost: begun then, and with no part."""
    answer = request("GET", location, {"uploads": "", "prefix": location.key}, on_bucket=True)
    root = parse_xml(answer, location)
    skew = parsedate_to_datetime(answer.headers["date"]).timestamp() - time.time()
    noted = {_read_note(folder, _NOTE).get("upload_id") for folder in _folders()}
    found = []
    for each in root.iterfind("Upload"):
        begun = objects.time_ns_of(each.findtext("Initiated", "")) / objects.SECOND - skew
        is_then = since - _CLOCK_SECONDS <= begun <= until + _CLOCK_SECONDS
        upload_id = each.findtext("UploadId", "")
        if is_then and each.findtext("Key") == location.key and upload_id not in noted:
            parts = parse_xml(request("GET", location, {"uploadId": upload_id, "max-parts": "1"}), location)
            if parts.find("Part") is None:
                found.append(upload_id)
    return found


def _folders() -> list[str]:
    return [entry.path for entry in os.scandir(workspace.folder("uploads"))]


def _read_note(folder: str, name: str) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError), open(os.path.join(folder, name), encoding="utf-8") as file:
        return dict(json.load(file))
    return {}
