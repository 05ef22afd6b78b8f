"""Find out whether an interpreter starts autopatch by itself, and if not, why."""

import os
import site
import subprocess
import sys
from pathlib import Path


def own_flags() -> list[str]:
    """Those of this interpreter's options that decide what runs at start-up."""
    flags = {"-S": sys.flags.no_site, "-s": sys.flags.no_user_site, "-E": sys.flags.ignore_environment}
    return [flag for flag, given in flags.items() if given]


def starts_autopatch(python: str, flags: list[str]) -> bool:
    command = [python, *flags, "-c", "import sys; sys.exit('autopatch.engine.boot' not in sys.modules)"]
    try:
        return subprocess.run(command, env=os.environ | {"AUTOPATCH": "off"}, capture_output=True).returncode == 0
    except OSError:
        return False


def why_not_started() -> str:
    if sys.flags.no_site:
        return "python -S never runs .pth files"
    folder = Path(__file__).parents[2]  # the one that holds the package
    sites = site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])
    if any(Path(each, "autopatch.pth").exists() for each in sites):
        return "autopatch.pth is installed but fails; `AUTOPATCH=off python -c pass` shows the error"
    if (folder / "autopatch.pth").exists():
        return f"Python runs .pth files only in site-packages, not in {folder} (pip install --target, or PYTHONPATH)"
    return "autopatch.pth is missing from site-packages; install autopatch again"
