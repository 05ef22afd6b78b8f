"""What `autopatch doctor` reports about storage. Never a secret."""

from collections.abc import Callable
from importlib import import_module

from autopatch.base import workspace
from autopatch.base.originals import os
from autopatch.storage.fs import lookup
from autopatch.storage.location import locate
from autopatch.storage.schemes import SCHEMES
from autopatch.storage.stores import download, objects, server_of, store_for
from autopatch.storage.writes.upload import Upload


def why_no_client() -> str | None:
    try:
        for name in ("platformdirs", "tqdm"):  # a transfer imports them only when it needs them
            import_module(name)
        for scheme in SCHEMES.values():
            store_for(scheme.canonical)
    except Exception as cause:  # botocore and urllib3 of versions that do not fit fail in many ways
        return f"cannot be imported: {type(cause).__name__}: {cause}"
    return None


def describe_clusters() -> list[dict[str, str]]:
    """Raises OSError for a bad configuration."""
    schemes = dict.fromkeys(scheme.canonical for scheme in SCHEMES.values())
    return [server for scheme in schemes for server in store_for(scheme).describe_servers()]


def probe(path: str) -> list[tuple[str, bool, str]]:
    """Try to list, write, read and delete in a folder. Each step has a name, whether it worked, and a detail."""
    folder = locate(path)
    if not folder or not folder.bucket:
        return [("location", False, f"{path!r} does not look like [cluster:]s3://bucket[/folder]")]
    target = folder.child(f".autopatch-doctor-{os.urandom(6).hex()}")
    content = os.urandom(32)

    def list_() -> str:
        nonlocal target
        if lookup.is_folder(folder):
            return f"{folder.url} at {server_of(folder).endpoint}"
        if lookup.is_file(folder):
            target = folder.parent.child(target.name)
            return f"{folder.url} is a file, so its folder is tried"
        return f"{folder.url} is empty"

    def write() -> str:
        with Upload(target) as upload:
            upload.write(content)
            upload.commit()
        return target.url

    def read() -> str:
        if download.first_block(target)[1] != content:
            raise OSError(f"{target.url} came back changed")
        return target.url

    def delete() -> str:
        objects.delete(target)
        return target.url

    steps = [_step("list", list_), _step("write", write)]
    if steps[-1][1]:
        steps += [_step("read", read), _step("delete", delete)]
    return [*steps, _step("cache", lambda: os.path.dirname(workspace.folder("objects")))]


def _step(name: str, action: Callable[[], str]) -> tuple[str, bool, str]:
    try:
        return name, True, action()
    except OSError as cause:
        return name, False, str(cause)
