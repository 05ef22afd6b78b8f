"""Arrays, tables, and the file-system layers of fsspec and pyarrow."""
