"""`ReadImage` and `WriteImage` use these classes."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.mirror import Mirror, mirror
from autopatch.features.petrel.table import staged
from autopatch.storage.fs.staging import writable
from autopatch.storage.location import Location, locate

_ANALYZE = re.compile(r"(.*)\.(?:hdr|img)(?:\.gz)?", re.IGNORECASE)
_TEXT_HEADERS = (".mha", ".mhd", ".nhdr", ".nrrd")
_DATA_FILE = re.compile(rb"^(?:ElementDataFile\s*=|data ?file:) *(.*?)\s*$", re.IGNORECASE | re.MULTILINE)
_SEVERAL = re.compile(r"LIST\b|.*%\d*d")
_LONGEST_HEADER = 2**20

PATCHES = [
    staged("SimpleITK.SimpleITK:ReadTransform", reads="filename", aliases=["SimpleITK:ReadTransform"]),
    staged("SimpleITK.SimpleITK:WriteTransform", writes="filename", at=1, aliases=["SimpleITK:WriteTransform"]),
    staged("SimpleITK.SimpleITK:Transform.WriteTransform", writes="filename", at=1),
]


def _add_data_files(files: Mirror, image: Location) -> None:
    """Some formats keep the header and the pixels apart."""
    if match := _ANALYZE.fullmatch(image.name):
        suffixes = [case(each) for each in (".hdr", ".img", ".hdr.gz", ".img.gz") for case in (str.lower, str.upper)]
        files.add(image.parent.child(match[1] + suffix) for suffix in suffixes)
    elif image.name.lower().endswith(_TEXT_HEADERS) and os.path.exists(files.path(image)):
        with open(files.path(image), "rb") as header:
            named = _DATA_FILE.search(header.read(_LONGEST_HEADER))
        name = os.fsdecode(named[1]) if named else "LOCAL"
        if _SEVERAL.match(name):
            files.add_folder(image.parent, recursive=True)
        elif name.upper() != "LOCAL" and (data := locate(os.path.join(image.parent.url, name))):
            files.add([data])


@contextlib.contextmanager
def _read(names: Sequence[str]) -> Iterator[list[str]]:
    locations = [locate(name) for name in names]
    images = [each for each in locations if each]
    with mirror(images[0]) as files:
        files.add(images)
        for image in images:
            _add_data_files(files, image)
        yield [files.path(each) if each else name for each, name in zip(locations, names, strict=True)]


@contextlib.contextmanager
def _written(names: Sequence[str]) -> Iterator[list[str]]:
    with contextlib.ExitStack() as copies:
        locations = [locate(name) for name in names]
        parents = {each.parent.url for each in locations if each}
        folders = {parent: copies.enter_context(writable(parent, folder=True)) for parent in parents}
        yield [
            os.path.join(folders[each.parent.url], each.name) if each else name
            for each, name in zip(locations, names, strict=True)
        ]


@contextlib.contextmanager
def _set_meanwhile(setter: Function, local: Any, remote: Any) -> Iterator[None]:
    setter(local)
    try:
        yield
    finally:
        setter(remote)


@patch("SimpleITK.SimpleITK:ImageFileReader.Execute", "SimpleITK.SimpleITK:ImageFileReader.ReadImageInformation")
def simpleitk_read(original: Function, self: Any, /) -> Any:
    """Let SimpleITK read a remote image, with the data file that its header names.

    Why: it opens the path in native code.
    """
    if not locate(name := self.GetFileName()):
        return original(self)
    with _read([name]) as (path,), _set_meanwhile(self.SetFileName, path, name):
        return original(self)


@patch("SimpleITK.SimpleITK:ImageSeriesReader.Execute")
def simpleitk_read_series(original: Function, self: Any, /) -> Any:
    """Let SimpleITK read a remote series of slices, which are fetched side by side.

    Why: it opens the paths in native code.
    """
    if not any(map(locate, names := self.GetFileNames())):
        return original(self)
    with _read(names) as paths, _set_meanwhile(self.SetFileNames, paths, names):
        return original(self)


@patch(
    "SimpleITK.SimpleITK:ImageSeriesReader.GetGDCMSeriesFileNames",
    "SimpleITK.SimpleITK:ImageSeriesReader.GetGDCMSeriesIDs",
    aliases=["SimpleITK:ImageSeriesReader_GetGDCMSeriesFileNames", "SimpleITK:ImageSeriesReader_GetGDCMSeriesIDs"],
)
def simpleitk_find_series(original: Function, /, directory: Any, *args: Any, **kwargs: Any) -> Any:
    """Let SimpleITK find the DICOM series in a remote folder.

    Why: it lists the folder in native code, and finds none.
    """
    if not (folder := locate(directory)):
        return original(directory, *args, **kwargs)
    with mirror(folder) as files:
        files.add_folder(folder, recursive=args[2] if len(args) > 2 else kwargs.get("recursive", False))
        local, remote = files.path(folder), os.fsdecode(directory).removesuffix("/")
        return tuple(found.replace(local, remote, 1) for found in original(local, *args, **kwargs))


@patch("SimpleITK.SimpleITK:ImageFileWriter.Execute")
def simpleitk_write(original: Function, self: Any, /, *args: Any) -> Any:
    """Let SimpleITK write a remote image. A header appears after its data file.

    Why: it opens the path in native code.
    """
    if not locate(name := args[1] if len(args) > 1 else self.GetFileName()):
        return original(self, *args)
    with writable(name) as path, _set_meanwhile(self.SetFileName, path, os.fspath(name)):
        return original(self, *_with_second(args, path))


@patch("SimpleITK.SimpleITK:ImageSeriesWriter.Execute")
def simpleitk_write_series(original: Function, self: Any, /, *args: Any) -> Any:
    """Let SimpleITK write a remote series of slices.

    Why: it opens the paths in native code.
    """
    if not any(map(locate, names := args[1] if len(args) > 1 else self.GetFileNames())):
        return original(self, *args)
    with _written(names) as paths, _set_meanwhile(self.SetFileNames, paths, names):
        return original(self, *_with_second(args, paths))


def _with_second(args: tuple[Any, ...], path: Any) -> tuple[Any, ...]:
    """A writer's `Execute` takes the image alone, or the file name too."""
    return (args[0], path, *args[2:]) if len(args) > 1 else args
