"""Uploads in parts that have begun. Each is noted on this node, so that a dead process's can be aborted."""

import contextlib
import errno
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autopatch.base import log
from autopatch.storage import config, workspace
from autopatch.storage.client import parse_xml, request
from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of
from autopatch.storage.location import Location, locate

_NOTE = "upload.json"
_CRC32 = {"x-amz-checksum-algorithm": "CRC32"}


@dataclass
class Started:
    location: Location
    endpoint: str
    upload_id: str
    checks_crc32: bool = False
    note: tuple[str, int] | None = None  # a claimed folder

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
    try:
        answer = request("POST", location, {"uploads": ""}, {**headers, **(_CRC32 if offer_crc32 else {})})
    except OSError as cause:
        if offer_crc32 and kind_of(cause) == NOT_UNDERSTOOD:
            return start(location, headers, offer_crc32=False)
        raise
    upload_id = parse_xml(answer, location).findtext("UploadId", "")
    started = Started(
        location, config.cluster_of(location).endpoint, upload_id, _CRC32.items() <= answer.headers.items()
    )
    try:
        started.note = workspace.new_claimed_folder("uploads")
        fields = {"location": location.url, "endpoint": started.endpoint, "upload_id": started.upload_id}
        workspace.write_json(os.path.join(started.note[0], _NOTE), {"format": 1, **fields})
    except OSError as cause:  # a full disk must not stop a checkpoint that needs none
        log.info(f"cannot note an upload on this node: {cause}")
    return started


def abandoned() -> Iterator[Started]:
    """Those whose process has ended. The caller aborts each, or lets go of it."""
    for entry in list(os.scandir(workspace.folder("uploads"))):
        if (claim := workspace.claim(entry.path)) is None:
            continue
        fields = {}
        with contextlib.suppress(OSError, ValueError), open(os.path.join(entry.path, _NOTE), encoding="utf-8") as file:
            fields = json.load(file)
        if location := locate(fields.get("location")):
            yield Started(location, fields["endpoint"], fields["upload_id"], note=(entry.path, claim))
        else:  # it was killed before it had written the note
            shutil.rmtree(entry.path, ignore_errors=True)
            os.close(claim)
