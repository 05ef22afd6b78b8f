"""How the versions of pyarrow differ."""

from autopatch.base.versions import Versions

# Before, `ParquetDataset` chooses a file system in a way of its own.
RESOLVES_PARQUET_PATHS = Versions("pyarrow>=21")

# Up to version 14 this class does the work of `ParquetDataset`. Its module has moved.
OLDER_PARQUET_DATASETS = [f"pyarrow.{module}:_ParquetDatasetV2.__init__" for module in ("parquet", "parquet.core")]
