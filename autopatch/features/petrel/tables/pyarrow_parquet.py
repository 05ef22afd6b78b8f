from typing import Any

from autopatch.compat.pyarrow import OLDER_PARQUET_DATASETS, RESOLVES_PARQUET_PATHS
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.tables import pyarrow_filesystem as buckets


@patch("pyarrow.parquet:ParquetDataset.__init__", aliases=OLDER_PARQUET_DATASETS, unless=RESOLVES_PARQUET_PATHS.met)
def pyarrow_parquet_path(
    original: Function, self: Any, /, path_or_paths: Any = None, filesystem: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Let `read_table` of parquet take a location with any arguments.

    Why: with `memory_map=True`, or after any complaint about the URI, it looks on the local disk.
    """
    if location := buckets.location_in(path_or_paths, filesystem):
        path_or_paths, filesystem = location.url, buckets.file_system(location)
    return original(self, path_or_paths, filesystem, *args, **kwargs)
