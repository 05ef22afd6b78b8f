from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.tables.pyarrow_filesystem import file_system, location_in


@patch("pyarrow.dataset:_ensure_multiple_sources")
def pyarrow_sources(original: Function, /, paths: Any, filesystem: Any = None) -> Any:
    """Let a dataset be made from a list of locations.

    Why: pyarrow takes every path in a list for a local one.
    """
    locations = [location for path in paths if (location := location_in(path, filesystem))]
    if not locations:
        return original(paths, filesystem)
    if len(locations) < len(paths):
        raise ValueError("a list of files must be all local or all remote; make a dataset of each and list those")
    return original([location.url for location in locations], file_system(locations[0]))


@patch("pyarrow.dataset:parquet_dataset")
def pyarrow_parquet_dataset(
    original: Function, /, metadata_path: Any, schema: Any = None, filesystem: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Let a dataset be made from a remote `_metadata` file.

    Why: pyarrow takes its path for a local one.
    """
    if location := location_in(metadata_path, filesystem):
        metadata_path, filesystem = location.url, file_system(location)
    return original(metadata_path, schema, filesystem, *args, **kwargs)
