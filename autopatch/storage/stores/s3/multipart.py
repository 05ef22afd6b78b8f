"""S3's upload in parts."""

import base64
import zlib
from collections.abc import Sequence
from xml.sax.saxutils import escape

from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of
from autopatch.storage.location import Location
from autopatch.storage.stores.protocol import Attributes, Body, Object
from autopatch.storage.stores.s3 import wire
from autopatch.storage.stores.s3.client import parse_xml, request

_CRC32 = {"x-amz-checksum-algorithm": "CRC32"}


class S3Multipart:
    def __init__(self, location: Location, attributes: Attributes, *, offer_crc32: bool) -> None:
        """CRC32 costs a quarter of MD5. A server that checks it says so; Ceph 16 ignores it, and others refuse it."""
        headers = wire.attribute_headers(attributes)
        try:
            answer = request("POST", location, {"uploads": ""}, headers | (_CRC32 if offer_crc32 else {}))
        except OSError as cause:
            if not offer_crc32 or kind_of(cause) != NOT_UNDERSTOOD:
                raise
            answer = request("POST", location, {"uploads": ""}, headers)
        self.id = parse_xml(answer, location).findtext("UploadId", "")
        self.was_resent = answer.resent
        self._location = location
        self._checks_crc32 = _CRC32.items() <= answer.headers.items()

    def put_part(self, number: int, body: Body) -> str:
        if self._checks_crc32:
            crc = base64.b64encode(zlib.crc32(body).to_bytes(4, "big")).decode()
            check, entry = {"x-amz-checksum-crc32": crc}, f"<ChecksumCRC32>{crc}</ChecksumCRC32>"
        else:
            check, entry = wire.md5(body), ""
        return _receipt(number, request("PUT", self._location, self._query(number), check, body).headers["etag"], entry)

    def copy_part(self, number: int, version: Object, piece: range) -> str:
        headers = wire.copy_source(version) | {"x-amz-copy-source-range": f"bytes={piece.start}-{piece.stop - 1}"}
        response = request("PUT", self._location, self._query(number), headers, server_work=len(piece))
        return _receipt(number, parse_xml(response, self._location).findtext("ETag", ""))

    def complete(self, receipts: Sequence[str], size: int, expect: str | None) -> str:
        body = f"<CompleteMultipartUpload>{''.join(receipts)}</CompleteMultipartUpload>".encode()
        answer = request("POST", self._location, {"uploadId": self.id}, wire.condition(expect), body, server_work=size)
        return parse_xml(answer, self._location).findtext("ETag", "")

    def _query(self, number: int) -> dict[str, str]:
        return {"partNumber": str(number), "uploadId": self.id}


def _receipt(number: int, etag: str, checksum: str = "") -> str:
    return f"<Part><PartNumber>{number}</PartNumber><ETag>{escape(etag)}</ETag>{checksum}</Part>"
