"""What storage asks of a store. Folders, appends, renames and the cache are all built on these operations."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol

from autopatch.storage.location import Location

Body = bytes | bytearray | memoryview
Attributes = Mapping[str, str]  # content headers such as `content-type`, and user metadata as `meta:NAME`

SECOND = 10**9
UNKNOWN_SIZE = -1  # from `head`, if only `get` can find it out
ABSENT = ""  # as `expect`: no object may be there
MTIME = "meta:mtime"  # the time of an upload counts whole seconds and changes on a rename. The form is rclone's.
STORAGE_CLASS, ENCRYPTION, KMS_KEY = PLACEMENT = "storage-class", "encryption", "kms-key"  # else the cluster's
STANDARD = "STANDARD"


class Object(NamedTuple):
    """One version of an object. A listing gives only the first four fields."""

    location: Location
    size: int
    etag: str
    uploaded_ns: int  # by the server's clock
    attributes: Attributes = MappingProxyType({})
    seen_ns: int = 0  # the server's clock when it answered
    version_id: str = ""  # if the bucket keeps versions
    has_ranges: bool = True  # otherwise `read` takes only the whole of it
    handle: object = None  # whatever else the store needs to read it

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


class Written(NamedTuple):
    etag: str  # empty if the server does not say
    version_id: str = ""


class Page(NamedTuple):
    objects: list[Object]
    folders: list[str]  # prefixes, with their final slash


@dataclass
class Capabilities:
    """What the server of one bucket can do. None means that it has not been found out yet."""

    largest_put: int  # bytes in one request
    largest_copy: int
    most_parts: int
    conditional_multipart: bool | None = None  # it obeys `expect` for an upload in parts
    conditional_create: bool | None = None  # it checks ABSENT and writes in one step
    conditional_replace: bool | None = None  # the same for an ETag
    unequal_parts: bool | None = None  # not only the last part of an upload may have another size
    copies_parts: bool = True
    deletes: bool | None = None  # the policy allowed the latest delete
    old_versions: Literal["none", "deletable", "kept"] | None = None  # what becomes of a replaced object
    lists_any_prefix: bool = True  # and not only that of a folder
    real_folders: bool = False  # one outlives its keys, even if it never had a marker


class Server(NamedTuple):
    cluster: str  # the same for every spelling of it
    endpoint: str
    capabilities: Capabilities
    encrypts: bool = False  # our settings ask it to


class Multipart(Protocol):
    """An upload in parts, numbered from 1. Each part gives a receipt, which `complete` needs."""

    id: str
    was_resent: bool  # an earlier try at starting it may have begun another

    def put_part(self, number: int, body: Body) -> str: ...

    def copy_part(self, number: int, version: Object, piece: range) -> str: ...

    def complete(self, receipts: Sequence[str], size: int, expect: str | None) -> Written: ...


class Store(Protocol):
    """A store retries by itself, and raises only what `errors.error` makes.

    ENOENT means that there is no such object, and ESTALE that a version has gone or that `expect` does not hold.
    `expect` is the ETag that the object must still have, or ABSENT. Where the server cannot check that as it writes,
    the store checks just before, and warns.
    """

    def server(self, location: Location) -> Server:
        """Sends nothing. EINVAL for a bad configuration."""

    def describe_servers(self) -> list[dict[str, str]]:
        """For `autopatch doctor`: cluster, endpoint, region, credentials and source. Never a secret."""

    def head(self, location: Location) -> Object: ...

    def peek(self, location: Location) -> Object | None:
        """As `head`, but None for what is missing or forbidden, at no cost of telling which."""

    def get(self, location: Location, length: int) -> tuple[Object, bytes]:
        """The present version with its first bytes."""

    def read(self, version: Object, piece: range, write: Callable[[int, memoryview], None]) -> None:
        """`write` is given each chunk with its offset in the object, again after a retry. It must raise no OSError."""

    def put(self, location: Location, body: Body, attributes: Attributes, expect: str | None = None) -> Written: ...

    def try_conditions(self, location: Location, *, afresh: bool = False) -> None:
        """Fill in `conditional_create` and `conditional_replace`, unless the policy allows no trial."""

    def copy(self, version: Object, target: Location, attributes: Attributes | None, *, pinned: bool) -> None:
        """Without `attributes` the copy keeps the original's. Not `pinned`, any version will do."""

    def delete(self, location: Location, expect: str | None = None) -> None:
        """Few servers check `expect` here."""

    def delete_many(self, locations: Sequence[Location]) -> None:
        """Objects of one bucket. One that is missing is no error. A folder's marker goes after what is in it."""

    def delete_version(self, location: Location, version_id: str) -> bool:
        """For good. False if the server knows no such thing."""

    def purge(self, location: Location) -> bool:
        """Delete a trial object with all its versions. False if the policy keeps the old ones."""

    def pages(
        self, folder: Location, prefix: str, *, recursive: bool, page_size: int, after: str = ""
    ) -> Iterator[Page]:
        """The keys that start with `prefix`. No page is empty. With `lists_any_prefix`, they come in order.

        Those up to `after` may be left out.
        """

    def buckets(self, root: Location) -> list[str]: ...

    def start_upload(self, location: Location, attributes: Attributes, *, copies: bool) -> Multipart:
        """`copies` says that some parts will be copied."""

    def abort_upload(self, location: Location, upload_id: str, attempts: int | None = None) -> None:
        """One that has ended already is no error."""

    def empty_uploads(self, location: Location, since: float, until: float, known: Collection[str]) -> list[str]:
        """The ids of uploads with no part that began in that time, by this node's clock, apart from those `known`."""
