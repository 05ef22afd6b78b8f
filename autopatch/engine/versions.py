"""Compare the libraries at hand with requirement strings."""

import re
import sys
from importlib import metadata


def installed_version(distribution: str) -> str | None:
    """The imported copy counts first: it may not be the installed one."""
    version = getattr(sys.modules.get(distribution.replace("-", "_")), "__version__", None)
    if isinstance(version, str):
        return str(version)
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def unmet(requirement: str) -> str | None:
    """Why a requirement such as `torch>=2.1` does not hold, or None if it does."""
    from packaging.requirements import Requirement

    wanted = Requirement(requirement)
    found = installed_version(wanted.name)
    # Nightly and vendor builds ("2.1.0a0+git", "2026.5.1-23908-releases/2026") count as the release that they lead to.
    release = re.match(r"v?(\d+(?:\.\d+)*)", found or "")
    if release and wanted.specifier.contains(release[1]):
        return None
    return f"needs {requirement}, found {found or 'no version'}"
