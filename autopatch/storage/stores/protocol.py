"""What storage asks of a store. Folders, appends, renames and the cache are all built on these operations."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple, Protocol

from autopatch.storage.location import Location

Body = bytes | bytearray | memoryview
Attributes = Mapping[str, str]  # content headers such as `content-type`, and user metadata as `meta:NAME`

SECOND = 10**9
ABSENT = ""  # as `expect`: no object may be there
MTIME = "meta:mtime"  # the time of an upload counts whole seconds and changes on a rename. The form is rclone's.


class Object(NamedTuple):
    """One version of an object. A listing gives neither `attributes` nor `seen_ns`."""

    location: Location
    size: int
    etag: str
    uploaded_ns: int  # by the server's clock
    attributes: Attributes = MappingProxyType({})
    seen_ns: int = 0  # the server's clock when it answered

    @property
    def mtime_ns(self) -> int:
        seconds, _, fraction = self.attributes.get(MTIME, "").partition(".")
        if seconds.isdecimal() and (fraction.isdecimal() or not fraction):
            return int(seconds + fraction[:9].ljust(9, "0"))
        return self.uploaded_ns

    @property
    def age_seconds(self) -> float:
        return (self.seen_ns - self.uploaded_ns) / SECOND


def mtime_attribute(mtime_ns: int) -> dict[str, str]:
    return {MTIME: f"{mtime_ns // SECOND}.{mtime_ns % SECOND:09d}"}


class Page(NamedTuple):
    objects: list[Object]
    folders: list[str]  # prefixes, with their final slash


@dataclass
class Capabilities:
    """What one server can do. None means that it has not been found out yet."""

    largest_put: int  # bytes in one request
    largest_copy: int
    most_parts: int
    conditional_multipart: bool | None = None  # it obeys `expect` for an upload in parts


class Server(NamedTuple):
    cluster: str  # the same for every spelling of it
    endpoint: str
    capabilities: Capabilities


class Multipart(Protocol):
    """An upload in parts, numbered from 1. Each part gives a receipt, which `complete` needs."""

    id: str
    was_resent: bool  # an earlier try at starting it may have begun another

    def put_part(self, number: int, body: Body) -> str: ...

    def copy_part(self, number: int, version: Object, piece: range) -> str: ...

    def complete(self, receipts: Sequence[str], size: int, expect: str | None) -> str:
        """Returns the new ETag, or nothing if the server does not say."""


class Store(Protocol):
    """A store retries by itself, and raises only what `errors.error` makes.

    ENOENT means that there is no such object, and ESTALE that a version has gone or that `expect` does not hold.
    `expect` is the ETag that the object must still have, or ABSENT. A server that does not know it says NOT_UNDERSTOOD.
    """

    def server(self, location: Location) -> Server:
        """Sends nothing. EINVAL for a bad configuration."""

    def describe_servers(self) -> list[dict[str, str]]:
        """For `autopatch doctor`: cluster, endpoint, region, credentials and source. Never a secret."""

    def head(self, location: Location) -> Object: ...

    def get(self, location: Location, length: int) -> tuple[Object, bytes]:
        """The present version with its first bytes."""

    def read(self, version: Object, piece: range, write: Callable[[int, memoryview], None]) -> None:
        """`write` is given each chunk with its offset in the object, again after a retry. It must raise no OSError."""

    def put(self, location: Location, body: Body, attributes: Attributes, expect: str | None = None) -> str:
        """Returns the new ETag."""

    def copy(self, version: Object, target: Location, attributes: Attributes | None, *, pinned: bool) -> None:
        """Without `attributes` the copy keeps the original's. Not `pinned`, any version will do."""

    def delete(self, location: Location, expect: str | None = None) -> None:
        """Few servers check `expect` here."""

    def delete_many(self, locations: Sequence[Location]) -> None:
        """Objects of one bucket. One that is missing is no error."""

    def pages(self, folder: Location, prefix: str, *, recursive: bool, page_size: int) -> Iterator[Page]:
        """The keys that start with `prefix`, in order. No page is empty."""

    def buckets(self, root: Location) -> list[str]: ...

    def start_upload(self, location: Location, attributes: Attributes, *, copies: bool) -> Multipart:
        """`copies` says that some parts will be copied."""

    def abort_upload(self, location: Location, upload_id: str, attempts: int | None = None) -> None:
        """One that has ended already is no error."""

    def empty_uploads(self, location: Location, since: float, until: float, known: Collection[str]) -> list[str]:
        """The ids of uploads with no part that began in that time, by this node's clock, apart from those `known`."""
