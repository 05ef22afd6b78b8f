"""What `pip check` would say of autopatch, and of the packages that talk to S3, which pin each other narrowly."""

from collections.abc import Iterator
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from autopatch.base.settings import canonical
from autopatch.cli.findings import Finding

_OURS = ("autopatch", "botocore")
_OTHERS = ("aioboto3", "aiobotocore", "awscli", "boto3", "fsspec", "s3fs", "s3transfer", "urllib3", "wrapt")
_S3_PACKAGES = (*_OURS, *_OTHERS)
_MISSED_ELSEWHERE = ("botocore", "wrapt")  # other checks say that these are absent; only petrel needs botocore


def check(build: bool) -> Iterator[Finding]:
    """An image's own conflict does not fail its build, unless it lies in what autopatch runs on."""
    for name in _S3_PACKAGES:
        if not (distribution := _installed(name)):
            continue
        for wanted in _requirements(distribution):
            other = canonical(wanted.name)
            if name != "autopatch" and other not in _S3_PACKAGES:
                continue
            found = dependency.version if (dependency := _installed(other)) else None
            if name == "autopatch" and not found and other in _MISSED_ELSEWHERE:
                continue
            if not _satisfies(found, wanted):
                detail = f"{name} {distribution.version} needs {other}{wanted.specifier}, found {found or 'none'}"
                yield Finding("requirements", name, "note" if build and name not in _OURS else "problem", detail)


def _installed(name: str) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name)), None)


def _requirements(distribution: metadata.Distribution) -> Iterator[Requirement]:
    for line in distribution.requires or ():
        try:
            wanted = Requirement(line)
        except InvalidRequirement:  # old packages wrote what is no longer allowed
            continue
        if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
            yield wanted


def _satisfies(version: str | None, wanted: Requirement) -> bool:
    try:
        return version is not None and wanted.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:  # a vendor's build, which cannot be compared
        return True
