"""The parts of pyarrow that open a path in native code: memory maps, streams, IPC, feather, CSV, JSON and ORC."""

import contextlib
from typing import Any

import pyarrow

from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.errors import unsupported
from autopatch.storage.fs.staging import readable, writable
from autopatch.storage.location import Location, locate

_SINK = "_autopatch_sink"


def _codec(location: Location, compression: Any = "detect") -> Any:
    """pyarrow goes by the suffix, which neither a cached copy nor an open file has."""
    if compression != "detect":
        return compression
    with contextlib.suppress(TypeError, ValueError):  # its ways to say that there is none
        return pyarrow.Codec.detect(location.name).name
    return None


def _source(path: Any) -> Any:
    location = locate(path)
    return pyarrow.input_stream(path) if location else path


def _sink(location: Location, mode: str = "wb") -> Any:
    return pyarrow.PythonFile(fs.files.open_file(location, mode), mode="w")


@patch("pyarrow:memory_map")
def pyarrow_memory_map(original: Function, /, path: Any, mode: Any = "r") -> Any:
    """Map a remote file from the cache, so that the ranks of a node share one copy.

    Why: it opens the path in native code.
    """
    if (location := locate(path)) and mode not in ("r", "rb"):
        raise unsupported(location, "writable pyarrow maps")
    with readable(path) as local:
        return original(local, mode)


@patch("pyarrow:OSFile")
def pyarrow_os_file(original: Function, /, path: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
    """Let `OSFile` read and write remote files.

    Why: it opens the path in native code.
    """
    if (location := locate(path)) and mode in ("w", "wb", "a", "ab"):
        return _sink(location, mode[0] + "b")
    with readable(path) as local:
        return original(local, mode, *args, **kwargs)


@patch("pyarrow:input_stream")
def pyarrow_input_stream(
    original: Function, /, source: Any, compression: Any = "detect", *args: Any, **kwargs: Any
) -> Any:
    """Let `input_stream` read remote files, compressed ones too.

    Why: it opens the path in native code.
    """
    location = locate(source)
    with readable(source) as local:
        return original(local, _codec(location, compression) if location else compression, *args, **kwargs)


@patch("pyarrow:output_stream")
def pyarrow_output_stream(
    original: Function, /, source: Any, compression: Any = "detect", *args: Any, **kwargs: Any
) -> Any:
    """Let `output_stream` write remote files, compressed ones too.

    Why: it opens the path in native code.
    """
    if location := locate(source):
        source, compression = _sink(location), _codec(location, compression)
    return original(source, compression, *args, **kwargs)


@patch(
    "pyarrow.csv:read_csv", "pyarrow.csv:open_csv", "pyarrow.json:read_json", aliases=["pyarrow.json:open_json"],
)  # fmt: skip
def pyarrow_read_text(original: Function, /, input_file: Any, *args: Any, **kwargs: Any) -> Any:
    """Let pyarrow read remote CSV and JSON files.

    Why: it opens the path in native code.
    """
    return original(_source(input_file), *args, **kwargs)


@patch("pyarrow.csv:write_csv")
def pyarrow_write_csv(original: Function, /, data: Any, output_file: Any, *args: Any, **kwargs: Any) -> Any:
    """Let pyarrow write remote CSV files.

    Why: it opens the path in native code.
    """
    with writable(output_file) as local:
        return original(data, local, *args, **kwargs)


@patch("pyarrow.feather:read_table", "pyarrow.feather:read_feather")
def pyarrow_read_feather(original: Function, /, source: Any, *args: Any, **kwargs: Any) -> Any:
    """Let pyarrow read remote feather files.

    Why: it opens the path in native code.
    """
    with readable(source) as local:
        return original(local, *args, **kwargs)


@patch("pyarrow.feather:write_feather")
def pyarrow_write_feather(original: Function, /, df: Any, dest: Any, *args: Any, **kwargs: Any) -> Any:
    """Let pyarrow write remote feather files.

    Why: it opens the path in native code.
    """
    with writable(dest) as local:
        return original(df, local, *args, **kwargs)


@patch(
    "pyarrow.ipc:RecordBatchFileReader.__init__",
    "pyarrow.ipc:RecordBatchStreamReader.__init__",
    "pyarrow.orc:ORCFile.__init__",
)
def pyarrow_reader(original: Function, self: Any, /, source: Any, *args: Any, **kwargs: Any) -> Any:
    """Let pyarrow read remote IPC and ORC files.

    Why: it opens the path in native code.
    """
    return original(self, _source(source), *args, **kwargs)


@patch("pyarrow.ipc:RecordBatchFileWriter.__init__", "pyarrow.ipc:RecordBatchStreamWriter.__init__")
def pyarrow_ipc_writer(original: Function, self: Any, /, sink: Any, *args: Any, **kwargs: Any) -> Any:
    """Let pyarrow write remote IPC files.

    Why: it opens the path in native code.
    """
    if location := locate(sink):
        sink = vars(self)[_SINK] = _sink(location)
    return original(self, sink, *args, **kwargs)


@patch("pyarrow.orc:ORCWriter.__init__")
def pyarrow_orc_writer(original: Function, self: Any, /, where: Any, *args: Any, **kwargs: Any) -> Any:
    """Let pyarrow write remote ORC files.

    Why: it opens the path in native code.
    """
    if location := locate(where):
        where = vars(self)[_SINK] = _sink(location)
    return original(self, where, *args, **kwargs)


@patch(
    "pyarrow.ipc:RecordBatchFileWriter.close",
    "pyarrow.ipc:RecordBatchStreamWriter.close",
    "pyarrow.orc:ORCWriter.close",
)
def pyarrow_close_writer(original: Function, self: Any, /) -> None:
    """Upload an IPC or ORC file when its writer is closed.

    Why: pyarrow leaves the file open until the writer is garbage-collected.
    """
    with vars(self).pop(_SINK, contextlib.nullcontext()):
        original(self)


@patch("pyarrow.csv:CSVWriter")
def pyarrow_csv_writer(original: Any, /, sink: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `CSVWriter` write a remote file, which is uploaded when it is closed.

    Why: it opens the path in native code.
    """
    if not (location := locate(sink)):
        return original(sink, *args, **kwargs)
    file = _sink(location)

    class CSVWriter(pyarrow._csv.CSVWriter):
        def close(self) -> None:
            with file:
                super().close()

    return CSVWriter(file, *args, **kwargs)
