"""Our fsspec file system as DuckDB needs it."""

from typing import Any

import duckdb

from autopatch.compat.duckdb import TRUSTS_EMPTY_GLOBS
from autopatch.features.petrel.tables.fsspec_filesystem import BucketFileSystem


class DuckFileSystem(BucketFileSystem):
    """DuckDB hands over every name that starts with one of `protocol` and `://`."""

    def glob(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        """Without folders, which DuckDB would try to read."""
        files = [name for name, entry in super().glob(path, detail=True).items() if entry["type"] == "file"]
        if not files and self.isfile(path):  # as on a disk, a name such as `run[1]` then means itself
            return [path]
        if not files and not TRUSTS_EMPTY_GLOBS:
            raise duckdb.IOException(f'IO Error: No files found that match the pattern "{path}"')
        return files

    def ls(self, path: Any, detail: bool = True, **kwargs: Any) -> list[Any]:
        """DuckDB expects details without asking for them."""
        return super().ls(path, detail, **kwargs)


def serving(name: str, *protocols: str) -> DuckFileSystem:
    """DuckDB calls a file system by its first protocol."""
    file_system = DuckFileSystem()
    file_system.protocol = (name, *protocols)
    return file_system
