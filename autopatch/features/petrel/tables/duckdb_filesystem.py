"""Our fsspec file system as DuckDB needs it."""

from typing import Any

from autopatch.features.petrel.tables.fsspec_filesystem import BucketFileSystem


class DuckFileSystem(BucketFileSystem):
    """DuckDB hands over every name that starts with one of `protocol` and `://`."""

    def glob(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        """Without folders, which DuckDB would try to read."""
        return [name for name, entry in super().glob(path, detail=True).items() if entry["type"] == "file"]


def serving(name: str, *protocols: str) -> DuckFileSystem:
    """DuckDB calls a file system by its first protocol."""
    file_system = DuckFileSystem()
    file_system.protocol = (name, *protocols)
    return file_system
