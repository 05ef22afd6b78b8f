"""For a block that only reads one folder, such as `from_pretrained`: each thing is asked of the server once."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from autopatch.storage.location import Location
from autopatch.storage.stores.protocol import Object


@dataclass
class Listing:
    url: str
    is_folder: dict[str, bool]  # for each name in the folder
    opened: dict[str, tuple[Object, bytes]] = field(default_factory=dict)  # by URL, with the first block
    is_whole: bool = True  # otherwise the server must be asked about other names


current: ContextVar[Listing | None] = ContextVar("listing", default=None)


def kind_of(location: Location) -> str | None:
    """`file`, `folder` or `absent`. None if the server must be asked."""
    if not (listing := current.get()):
        return None
    if location.url == listing.url:
        return "folder"
    if location.key and location.parent.url == listing.url and listing.is_whole:
        return {True: "folder", False: "file", None: "absent"}[listing.is_folder.get(location.name)]
    return None


def opened(location: Location) -> tuple[Object, bytes] | None:
    listing = current.get()
    return listing.opened.get(location.url) if listing else None
