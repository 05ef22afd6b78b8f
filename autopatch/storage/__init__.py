"""Buckets as files and folders. Knows nothing of patching.

Each layer uses only those below it:

    recovery, diagnose, presign, prefetch  for the commands, and for particular libraries
    renaming, files, native, transfer      what a program sees: renames, open files, local copies, copies
    tree, leases                           folders, and the hidden objects that keep two renames apart
    drafts, draft_files, draft             files being written
    damage, finalizers                     what a full disk and the garbage collector can do to them
    spool, appending                       their bytes on this node, and how those reach an object
    reader, cache, eviction                files being read
    objects, download, upload, multipart   S3's operations
    client, connections                    one signed request, with retries
    config, workspace, location, mapping   settings and names

`orphans` (what dead children left) and `strays` (what landed on the disk) also serve processes that use no bucket.

Modules are imported at first use, so that a process that touches no bucket imports neither them nor botocore.
"""

from typing import TYPE_CHECKING

__all__ = ["download", "draft_files", "drafts", "files", "native", "prefetch", "renaming", "transfer", "tree"]

if TYPE_CHECKING:
    from autopatch.storage import download, draft_files, drafts, files, native, prefetch, renaming, transfer, tree
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # Not `import_module`, for the reason that `autopatch.__getattr__` gives.
        return __import__(f"{__name__}.{name}", fromlist=["__name__"])
