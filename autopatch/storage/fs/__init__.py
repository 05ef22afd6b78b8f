"""What a program sees: files, folders, renames, and local copies for native code."""

from typing import TYPE_CHECKING

from autopatch.storage import imported_at_first_use

__all__ = ["copying", "files", "listing", "local_copies", "prefetch", "renaming", "tree"]

if TYPE_CHECKING:
    from autopatch.storage.fs import copying, files, listing, local_copies, prefetch, renaming, tree
else:
    __getattr__ = imported_at_first_use(__name__, __all__)
