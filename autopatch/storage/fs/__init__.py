"""What a program sees: files, folders, renames, and local copies for native code."""

from typing import TYPE_CHECKING

from autopatch.storage import imported_at_first_use

__all__ = [
    "copying",
    "destinations",
    "files",
    "leases",
    "links",
    "listing",
    "local_copies",
    "lookup",
    "moving",
    "outputs",
    "prefetch",
    "renaming",
    "tree",
    "tree_copies",
    "working_copies",
    "working_directory",
]

if TYPE_CHECKING:
    from autopatch.storage.fs import (
        copying,
        destinations,
        files,
        leases,
        links,
        listing,
        local_copies,
        lookup,
        moving,
        outputs,
        prefetch,
        renaming,
        tree,
        tree_copies,
        working_copies,
        working_directory,
    )
else:
    __getattr__ = imported_at_first_use(__name__, __all__)
