"""Buckets as a pyarrow file system. pyarrow's adapter for fsspec is no use here, as fsspec may not be installed."""

import os
import re
import shutil
from collections.abc import Iterator
from typing import Any

from pyarrow import PythonFile
from pyarrow.fs import FileInfo, FileSystemHandler, FileType, LocalFileSystem, PyFileSystem

from autopatch.features.petrel.tables.pyarrow_exit import wait_for_threads_at_exit
from autopatch.storage import fs
from autopatch.storage.errors import ignoring, means_absent, unsupported
from autopatch.storage.fs.listing import Item, children, describe, located
from autopatch.storage.location import Location, locate

_OPTIONS = re.compile(r"\?(region|scheme|endpoint_override|allow_\w+|tls_\w+)=")


def location_in(path: Any, filesystem: Any) -> Location | None:
    """None if the caller brought a remote file system. Keys or an endpoint in the URI must not be ignored."""
    location = locate(path) if filesystem is None or isinstance(filesystem, LocalFileSystem) else None
    if location and not location.is_web and ("@" in location.bucket or _OPTIONS.search(location.url)):
        if location.scheme == "gs" and not location.cluster:  # they are for pyarrow's own client
            return None
        raise ValueError(
            "autopatch cannot apply keys or options that are written into an S3 URI; set them in petreloss.conf or the "
            "AWS variables, or pass filesystem=pyarrow.fs.S3FileSystem(...)"
        )
    return location


def file_system(location: Location) -> Any:
    return PyFileSystem(BucketHandler(location.cluster, location.scheme))


def _info(path: str, item: Item) -> Any:
    if item.is_folder:
        return FileInfo(path, FileType.Directory)
    return FileInfo(path, FileType.File, size=item.size, mtime_ns=item.mtime_ns)


class BucketHandler(FileSystemHandler):
    scheme = "s3"  # in a pickle that names none

    def __init__(self, cluster: str, scheme: str) -> None:
        self.cluster, self.scheme = cluster, scheme

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BucketHandler) and (other.cluster, other.scheme) == (self.cluster, self.scheme)

    def _at(self, path: str) -> Location:
        wait_for_threads_at_exit()  # here, as an unpickled handler never ran `__init__`
        return located(path, self.cluster, self.scheme)

    def get_type_name(self) -> str:
        return "autopatch"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[Any]:
        return [self._find(path) for path in paths]

    def _find(self, path: str) -> Any:
        with ignoring(means_absent):
            return _info(path, describe(self._at(path)))
        return FileInfo(path, FileType.NotFound)

    def get_file_info_selector(self, selector: Any) -> list[Any]:
        if selector.allow_not_found and not os.path.exists(self._at(selector.base_dir).url):
            return []
        return list(self._list(selector.base_dir, selector.recursive))

    def _list(self, folder: str, recursive: bool) -> Iterator[Any]:
        """In the caller's spelling, which pyarrow cuts off the front of each path to find its partition."""
        for item in children(self._at(folder)):
            path = os.path.join(folder, item.location.name or item.location.bucket)
            yield _info(path, item)
            if recursive and item.is_folder:
                yield from self._list(path, recursive)

    def create_dir(self, path: str, recursive: bool) -> None:
        url = self._at(path).url
        if recursive:
            os.makedirs(url, exist_ok=True)
        elif not os.path.isdir(url):
            os.mkdir(url)

    def delete_dir(self, path: str) -> None:
        fs.tree.remove_tree(self._at(path))

    def delete_dir_contents(self, path: str, missing_dir_ok: bool = False) -> None:
        if not missing_dir_ok or os.path.exists(self._at(path).url):
            self.delete_dir(path)
            self.create_dir(path, recursive=True)

    def delete_root_dir_contents(self) -> None:
        raise unsupported(self._at(""), "root that could be emptied")

    def delete_file(self, path: str) -> None:
        fs.tree.remove_file(self._at(path))

    def move(self, src: str, dest: str) -> None:
        os.replace(self._at(src).url, self._at(dest).url)

    def copy_file(self, src: str, dest: str) -> None:
        shutil.copyfile(self._at(src).url, self._at(dest).url)

    def open_input_file(self, path: str) -> Any:
        return PythonFile(fs.files.open_file(self._at(path), "rb"), mode="r")

    open_input_stream = open_input_file

    def open_output_stream(self, path: str, metadata: Any) -> Any:
        return self._open_to_write(path, "wb", metadata)

    def open_append_stream(self, path: str, metadata: Any) -> Any:
        return self._open_to_write(path, "ab", metadata)

    def _open_to_write(self, path: str, mode: str, metadata: Any) -> Any:
        if metadata:
            raise unsupported(self._at(path), "metadata of the caller's own while petrel is on")
        return PythonFile(fs.files.open_file(self._at(path), mode), mode="w")
