"""Files being written: the spool, uploads, appends and recovery."""

from typing import TYPE_CHECKING, Any

from autopatch.storage import imported_at_first_use

__all__ = ["draft_files", "drafts"]

if TYPE_CHECKING:
    from autopatch.storage.writes import draft_files, drafts
    from autopatch.storage.writes.draft import Draft
else:
    __getattr__ = imported_at_first_use(__name__, __all__)


def has_drafts() -> bool:
    """Whether a remote file may be open for writing. Asking imports nothing."""
    return "drafts" in globals() and drafts.exist()


def draft_of(file: Any, *, readers_too: bool = False) -> "Draft | None":
    """The remote file that a descriptor, or anything with a `fileno`, writes to."""
    if not has_drafts():
        return None
    descriptor = file.fileno() if hasattr(file, "fileno") else file
    return drafts.of_descriptor(descriptor, readers_too=readers_too) if type(descriptor) is int else None
