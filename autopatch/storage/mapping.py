"""`AUTOPATCH_PETREL_MAP`: local folders that stand for remote ones, for scripts whose paths are hard-coded."""

import os
import re

from autopatch.base import settings
from autopatch.storage.location import Mount, locate, mounts

_VARIABLE = "AUTOPATCH_PETREL_MAP"
_FORM = "LOCAL=REMOTE pairs with commas between them, such as ./checkpoints=s3://bucket/ckpt"
_PAIR = re.compile(r"""["']?(.+?)["']?\s*=\s*["']?((?:[\w.-]+:)?(?:s3|petrel)://.+?)["']?""", re.IGNORECASE)


def load() -> None:
    mounts.clear()
    pairs = [pair.strip() for pair in re.split(r"[,;\n]", settings.text(_VARIABLE)) if pair.strip()]
    mounts[:] = sorted(map(_mount, pairs), key=lambda mount: -len(mount.folders[0]))


def _mount(pair: str) -> Mount:
    match = _PAIR.fullmatch(pair)
    remote = locate(match[2]) if match else None
    if not match or not remote or not remote.bucket or locate(match[1]):
        raise settings.SettingError(_VARIABLE, _FORM)
    local = os.path.expanduser(match[1])
    absolute = os.path.abspath(local)
    if os.path.commonpath([absolute, os.getcwd()]) == absolute:  # the program's own files are there
        raise settings.SettingError(_VARIABLE, f"a folder that does not hold the working directory, unlike {local}")
    parent, name = os.path.split(absolute)
    folders = (absolute, os.path.join(os.path.realpath(parent), name))
    return Mount(name, folders, None if os.path.isabs(local) else local, remote.url)
