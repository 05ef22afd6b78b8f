"""S3's upload in parts."""

from collections.abc import Sequence
from functools import partial
from xml.sax.saxutils import escape

from autopatch.storage.errors import NOT_UNDERSTOOD, kind_of
from autopatch.storage.location import Location
from autopatch.storage.stores.protocol import Attributes, Body, Object, Written
from autopatch.storage.stores.s3 import conditions, copying, dialect, wire
from autopatch.storage.stores.s3.client import parse_xml, request

_CRC32 = {"x-amz-checksum-algorithm": "CRC32"}


class S3Multipart:
    def __init__(self, location: Location, attributes: Attributes, *, offer_crc32: bool) -> None:
        """CRC32 costs a quarter of MD5. A server that checks it says so; Ceph 16 ignores it, and others refuse it."""
        headers = wire.attribute_headers(location, attributes)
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
        check = wire.crc32(body) if self._checks_crc32 else wire.checksum(self._location, body)
        etag = request("PUT", self._location, self._query(number), check, body).headers["etag"]
        return _receipt(number, etag, check.get("x-amz-checksum-crc32"))

    def copy_part(self, number: int, version: Object, piece: range) -> str:
        wanted = {"x-amz-copy-source-range": f"bytes={piece.start}-{piece.stop - 1}"}
        put = partial(request, "PUT", self._location, self._query(number), server_work=len(piece))
        try:
            response = copying.send(version, lambda source: put(source | wanted))
        except OSError as cause:
            if kind_of(cause) == NOT_UNDERSTOOD:
                dialect.of(self._location).capabilities.copies_parts = False
            raise
        result = parse_xml(response, self._location)
        crc32 = result.findtext("ChecksumCRC32") if self._checks_crc32 else None
        return _receipt(number, result.findtext("ETag", ""), crc32)

    def complete(self, receipts: Sequence[str], size: int, expect: str | None) -> Written:
        body = f"<CompleteMultipartUpload>{''.join(receipts)}</CompleteMultipartUpload>".encode()
        headers = conditions.for_parts(self._location, expect)
        answer = request("POST", self._location, {"uploadId": self.id}, headers, body, server_work=size)
        return wire.written(answer, parse_xml(answer, self._location).findtext("ETag", ""))

    def _query(self, number: int) -> dict[str, str]:
        return {"partNumber": str(number), "uploadId": self.id}


def _receipt(number: int, etag: str, crc32: str | None) -> str:
    checksum = f"<ChecksumCRC32>{escape(crc32)}</ChecksumCRC32>" if crc32 else ""
    return f"<Part><PartNumber>{number}</PartNumber><ETag>{escape(etag)}</ETag>{checksum}</Part>"
