"""Compare the libraries at hand with requirement strings."""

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
    from packaging.version import InvalidVersion, Version

    wanted = Requirement(requirement)
    found = installed_version(wanted.name)
    try:
        # Nightly and vendor builds ("2.1.0a0+git") count as the release that they lead to.
        if found and wanted.specifier.contains(Version(found).base_version):
            return None
    except InvalidVersion:
        pass
    return f"needs {requirement}, found {found or 'no version'}"
