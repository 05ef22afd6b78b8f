"""Compare the libraries at hand with requirement strings."""

import re
import sys
from importlib import metadata

from autopatch.base import strict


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


class Versions:
    """The versions of a library that have something. It is true if the one at hand does, which is asked once."""

    def __init__(self, requirement: str) -> None:
        self.requirement = requirement
        self._why_not: str | None = None  # empty if the version at hand has it

    def __bool__(self) -> bool:
        if self._why_not is None:
            self._why_not = unmet(self.requirement) or ""
        return not self._why_not

    def unmet(self) -> str | None:
        """The `unless` of a patch for these versions."""
        return None if self else f"it is for {self.requirement}"

    def met(self) -> str | None:
        """The `unless` of a patch for all other versions."""
        return f"{self.requirement} does not need it" if self else None


class Ability(Versions):
    """Something that `features` do only with these versions. `loss` says, in a user's words, what happens without it.

    `doctor` lists the lost ones. One that is `essential` is all that its features do.
    """

    def __init__(self, requirement: str, loss: str, *, features: tuple[str, ...], essential: bool = False) -> None:
        super().__init__(requirement)
        self.loss, self.features, self.essential = loss, features, essential

    def unmet(self) -> str | None:
        return None if self else f"{self.loss} ({self._why_not})"

    def check(self) -> None:
        """Call it where the program needs the ability. If it is lost, this warns once, or is fatal in strict mode."""
        if loss := self.unmet():
            strict.problem(loss)
