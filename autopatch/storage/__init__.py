"""Buckets as files and folders. Knows nothing of patching.

Each layer uses only those below it:

    recovery, diagnose, presign, prefetch  for the commands, and for particular libraries
    files, native, transfer, tree          what a program sees: open files, local copies, renames, folders
    drafts, draft, spool                   files being written
    reader, cache, eviction                files being read
    objects, download, upload, multipart   S3's operations
    client, connections                    one signed request, with retries
    config, workspace, location, mapping   settings and names

Modules are imported at first use, so that a process that touches no bucket imports neither them nor botocore.
"""

from typing import TYPE_CHECKING

__all__ = ["drafts", "files", "native", "prefetch", "transfer", "tree"]

if TYPE_CHECKING:
    from autopatch.storage import drafts, files, native, prefetch, transfer, tree
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # Not `import_module`, for the reason that `autopatch.__getattr__` gives.
        return __import__(f"{__name__}.{name}", fromlist=["__name__"])
