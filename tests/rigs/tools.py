"""What a rig builds once and keeps under `.tools/`."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from packaging.version import Version

TORCH_VERSION = Version(version("torch")).base_version
_TOOLS = Path(__file__).resolve().parents[2] / ".tools"


def made_once(name, make):
    """The folder of that name, which `make(folder)` fills the first time."""
    folder, draft = _TOOLS / name, _TOOLS / f"{name}.draft"
    _TOOLS.mkdir(exist_ok=True)
    with open(_TOOLS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest runs several workers
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def install_into(folder, *pins):
    """Compiling every module would take longer than the tests, which import few of them."""
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", folder, *pins)


def digest(*sources):
    """Part of a name, so that a change to the sources builds anew."""
    return hashlib.sha256(b"".join(Path(each).read_bytes() for each in sources)).hexdigest()[:8]


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout
