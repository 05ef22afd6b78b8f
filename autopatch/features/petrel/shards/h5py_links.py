"""HDF5 looks for the file behind an external link on the disk, so we follow a remote file's links for it."""

import errno
import os
import posixpath
from typing import Any

import h5py

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.shards import h5py_files
from autopatch.features.petrel.shards.finalizers import until_finalizing


@patch("h5py._hl.group:Group.__getitem__", aliases=["h5py._hl.group:Group._get"])
@until_finalizing
def h5py_other_files(original: Function, self: Any, /, name: Any, *args: Any, **kwargs: Any) -> Any:
    """Follow a remote file's external links, and refuse its virtual datasets that draw on other files.

    Why: HDF5 would read the wrong file, or give the fill value, without a word.
    """
    if not (path := h5py_files.remote_path(self.id)):
        return original(self, name, *args, **kwargs)
    if isinstance(name, str | bytes) and (external := _external_link_on(self, os.fsdecode(name))):
        try:
            return h5py.File(os.path.join(os.path.dirname(path), external[0]), "r")[external[1]]
        except FileNotFoundError as cause:
            raise KeyError(f"Unable to open object (can't open file {cause.filename})") from None
    found = original(self, name, *args, **kwargs)
    is_virtual = isinstance(found, h5py.Dataset) and found.is_virtual
    if is_virtual and any(source.file_name != "." for source in found.virtual_sources()):
        raise OSError(errno.ENOTSUP, f"the virtual dataset {found.name} draws on other files; open those", path)
    return found


@patch("h5py._hl.group:Group.__contains__")
@until_finalizing
def h5py_contains(original: Function, self: Any, /, name: Any) -> Any:
    """Look for a name behind a remote file's external links.

    Why: HDF5 does not find the other file, and says that the name is absent.
    """
    if not (split := _split_behind_link(self, name)):
        return original(self, name)
    return isinstance(parent := self.get(split[0]), h5py.Group) and split[1] in parent


@patch("h5py._hl.group:Group.get")
@until_finalizing
def h5py_get(
    original: Function,
    self: Any,
    /,
    name: Any,
    default: Any = None,
    getclass: Any = False,
    getlink: Any = False,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Tell the class or the link of a name behind a remote file's external links.

    Why: HDF5 does not find the other file.
    """
    if getlink and (split := _split_behind_link(self, name)):
        return self[split[0]].get(split[1], default, getclass, getlink) if name in self else default
    if getclass and not getlink and _leads_out(self, name):
        return type(self[name]) if name in self else default
    return original(self, name, default, getclass, getlink, *args, **kwargs)


@patch("h5py._hl.group:Group.copy")
def h5py_copy(original: Function, self: Any, /, source: Any, dest: Any, *args: Any, **kwargs: Any) -> Any:
    """Copy what a remote file's external link leads to, and refuse to expand those inside a group.

    Why: HDF5 does not find the other file, and would copy the link without a word.
    """
    if _leads_out(self, source):
        source = self[source]
    if args[3] if len(args) > 3 else kwargs.get("expand_external"):
        group = source if isinstance(source, h5py.HLObject) else self.get(source)
        if isinstance(group, h5py.Group) and (path := h5py_files.remote_path(group.id)):
            outward = group.id.links.visit(lambda name: name if _leads_out(group, name) else None)
            if outward:
                advice = f"copy the external link {os.fsdecode(outward)!r} by its own name"
                raise OSError(errno.ENOTSUP, f"expand_external does not work in a bucket; {advice}", path)
    return original(self, source, dest, *args, **kwargs)


def _leads_out(group: Any, name: Any) -> bool:
    """Of a remote file, through an external link."""
    is_remote = isinstance(name, str | bytes) and h5py_files.remote_path(group.id)
    return bool(is_remote and _external_link_on(group, os.fsdecode(name)))


def _split_behind_link(group: Any, name: Any) -> tuple[str, str] | None:
    """The name's group and its last part, if that group is in another file."""
    if not isinstance(name, str | bytes):
        return None
    parent, _, last = os.fsdecode(name).rstrip("/").rpartition("/")
    return (parent, last) if parent and _leads_out(group, parent) else None


def _external_link_on(group: Any, name: str, depth: int = 16) -> tuple[str, str] | None:
    """The file that the name leads to, and the name in there. `depth` is HDF5's own limit on a chain of links."""
    parts = name.split("/")
    for end, part in enumerate(parts, 1):
        if part in ("", "."):
            continue
        link = os.fsencode("/".join(parts[:end]))
        try:
            kind = group.id.links.get_info(link).type
        except (KeyError, RuntimeError):  # the caller gets h5py's own error
            return None
        if kind == h5py.h5l.TYPE_EXTERNAL:
            file, inner = map(os.fsdecode, group.id.links.get_val(link))
            return file, "/".join([inner, *parts[end:]])
        if kind == h5py.h5l.TYPE_SOFT and depth:
            target = posixpath.join("/".join([*parts[: end - 1], ""]), os.fsdecode(group.id.links.get_val(link)))
            return _external_link_on(group, "/".join([target, *parts[end:]]), depth - 1)
    return None
