"""How the versions of DuckDB differ."""

from autopatch.base.versions import Versions

# Earlier ones download httpfs for a second opinion when a file system finds nothing under `s3://`.
TRUSTS_EMPTY_GLOBS = Versions("duckdb>=2")
