"""For a block that only reads one folder, such as `from_pretrained`: each thing is asked of the server once."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from autopatch.storage.location import Location
from autopatch.storage.objects import Object


@dataclass
class Memory:
    url: str
    is_folder: dict[str, bool]  # for each name in the folder
    opened: dict[str, tuple[Object, bytes]] = field(default_factory=dict)  # by URL, with the first block


current: ContextVar[Memory | None] = ContextVar("memory", default=None)


def kind_of(location: Location) -> str | None:
    """`file`, `folder` or `absent`. None if the server must be asked."""
    if not (memory := current.get()):
        return None
    if location.url == memory.url:
        return "folder"
    if location.key and location.parent.url == memory.url:
        return {True: "folder", False: "file", None: "absent"}[memory.is_folder.get(location.name)]
    return None


def opened(location: Location) -> tuple[Object, bytes] | None:
    memory = current.get()
    return memory.opened.get(location.url) if memory else None
