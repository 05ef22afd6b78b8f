"""Build and install the project outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SITE_PACKAGES = Path(sysconfig.get_path("purelib"))


def call(*command, **options):
    result = subprocess.run([str(each) for each in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def copy_source(folder):
    """A build leaves files in its source tree, so it gets a copy."""
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    return shutil.copytree(ROOT, folder, ignore=leftovers)


def build(source, folder):
    """Returns the sdist, and the wheel that is built from it."""
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


class Environment:
    """An empty virtual environment."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.python = folder / "bin" / "python"
        (self.site_packages,) = folder.glob("lib/python*/site-packages")

    def borrow_libraries(self):
        """Put this interpreter's packages on the path. Their .pth files, ours among them, do not run."""
        (self.site_packages / "borrowed.pth").write_text(f"{SITE_PACKAGES}\n")

    def pip(self, *arguments):
        call(
            sys.executable,
            "-m",
            "pip",
            "--isolated",
            "--disable-pip-version-check",
            "--python",
            self.python,
            *arguments,
        )

    def install(self, *arguments):
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
        self.pip("install", "--ignore-installed", *offline, *arguments)
