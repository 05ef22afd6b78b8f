import os
from collections.abc import Iterator
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.fs import searches
from autopatch.storage.location import locate, split_at_scheme


@patch("glob:iglob")
def iglob(original: Function, /, pathname: Any, *args: Any, **kwargs: Any) -> Any:
    """Raise when a bucket cannot be reached, and ignore wildcards in front of a location.

    Why: `glob` takes any error for "no match", and a run that finds no checkpoint starts afresh. And a location is the
    same below every local folder, so it would match once for each.
    """
    if not ((location := locate(pathname)) or locate(kwargs.get("root_dir"))):
        return original(pathname, *args, **kwargs)
    if location and location.secret and "=" in location.secret.query and "*" not in location.key:
        return filter(os.path.exists, [pathname])  # its `?` is no wildcard
    pathname = _from_its_scheme(pathname)

    def search() -> Iterator[Any]:  # for a pattern that starts with `**`, the call itself begins to list
        yield from original(pathname, *args, **kwargs)

    return searches.strictly(search())


def _from_its_scheme(pattern: Any) -> Any:
    front, rest = split_at_scheme(os.fsdecode(pattern))
    if not rest or not any(wildcard in front for wildcard in "*?["):
        return pattern
    return os.fsencode(rest) if isinstance(pattern, bytes) else rest


@patch("glob:_rlistdir")
def recursive_glob(original: Function, /, dirname: Any, dir_fd: Any, dironly: Any, *args: Any, **kwargs: Any) -> Any:
    """Expand `**` at one listing for each folder.

    Why: unpatched, it tries to list every file too.
    """
    if not locate(dirname):
        return original(dirname, dir_fd, dironly, *args, **kwargs)
    return _descendants(dirname, dironly, args[0] if args else kwargs.get("include_hidden", False))


def _descendants(folder: Any, only_folders: bool, hidden_too: bool) -> Iterator[Any]:
    try:
        entries = list(os.scandir(folder))
    except OSError:  # it is absent; `searches` carries other errors past this
        return
    for entry in entries:
        if (hidden_too or not os.fsdecode(entry.name).startswith(".")) and (entry.is_dir() or not only_folders):
            yield entry.name
            if entry.is_dir():
                yield from (
                    os.path.join(entry.name, name) for name in _descendants(entry.path, only_folders, hidden_too)
                )


@patch("pathlib:Path.glob", "pathlib:Path.rglob", aliases=["pathlib:Path.walk"])
def path_glob(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Do the same for pathlib.

    Why: these take an error for "no match", and a run that finds no checkpoint starts afresh.
    """
    pattern = args[0] if args else kwargs.get("pattern")
    if isinstance(pattern, str | os.PathLike) and (rest := split_at_scheme(os.fspath(pattern))[1]):
        parts = (self / rest).parts
        bucket, inside = type(self)(*parts[: len(self.parts) + 2]), "/".join(parts[len(self.parts) + 2 :])
        kwargs.pop("pattern", None)
        return bucket.glob(inside, **kwargs) if inside else filter(os.path.exists, [bucket])
    results = original(self, *args, **kwargs)
    handles_errors = kwargs.get("on_error") or any(map(callable, args))
    if not (location := locate(self)) or handles_errors:
        return results
    if location.is_web:
        os.scandir(self).close()  # raises. pathlib may not get that far, as it finds no folder there.
    return searches.strictly(results)
