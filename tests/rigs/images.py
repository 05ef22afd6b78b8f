"""A virtual environment that stands for a container's image, and the lines that docs/install.md gives for one."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.rigs import installs

# This s3fs holds aiobotocore, and through it botocore, to a few versions, and wrapt to 1.x.
OLD_S3 = ("s3fs==2024.6.1", "aiobotocore==2.13.1", "boto3==1.34.131", "wrapt==1.16.0")
USE_S3FS = """
    import os, sys, s3fs
    fs = s3fs.S3FileSystem(endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    fs.pipe_file(sys.argv[1], b"from s3fs")
    assert fs.cat_file(sys.argv[1]) == b"from s3fs" and "autopatch" not in sys.modules
"""
_SECTION = (installs.ROOT / "docs/install.md").read_text(encoding="utf-8").partition("## In a container")[2]


def job_variables():
    """Those that the page's `docker run` sets."""
    return dict(re.findall(r"-e (\w+)=(\S+)", _SECTION))


class Image(installs.Environment):
    """Has pip and `packages`. Its `tmp` stands for `/tmp`."""

    def __init__(self, folder, run, *packages):
        super().__init__(folder / "venv")
        self.tmp = folder / "tmp"
        self._run = run
        uv = Path(sys.executable).with_name("uv")
        installs.call(uv, "pip", "install", "--python", self.python, "pip", *packages, cwd=folder)

    def shell(self, line, env=None):
        """The machine's own variables and home stay, because they tell pip where packages are."""
        variables = os.environ | self._run.environment(None, {"HOME": None} | (env or {}))
        variables |= {"PATH": f"{self.python.parent}:{os.environ['PATH']}", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(["sh", "-c", line], env=variables, cwd=self._run.cwd, **options)

    def build(self, env=None):
        """Follow the page's Dockerfile."""
        dockerfile = re.search(r"```dockerfile\n(.*?)```", _SECTION, re.DOTALL)[1].replace("/tmp/", f"{self.tmp}/")
        target, line = re.fullmatch(r"COPY autopatch (\S+)\nRUN (.*)", dockerfile, re.DOTALL).groups()
        installs.copy_source(target)
        return self.shell(line, env)

    def install_plainly(self):
        source = installs.copy_source(self.tmp / "plain")
        done = self.shell(f"cd {source} && python -m pip install .")
        assert done.returncode == 0, done.stdout

    def versions(self):
        """Of what Python finds first, so that a newer copy in front of a borrowed one shows."""
        code = "from importlib.metadata import distributions as each\nfor it in each(): print(it.name, it.version)"
        return dict(line.split() for line in reversed(self._run(code, python=self.python).stdout.splitlines()))
