"""A cluster's options: the keys of `petreloss.conf` that `AUTOPATCH_PETREL_OPTIONS` can set too."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from autopatch.base import log, settings
from autopatch.storage.configuration.petreloss import Section

VARIABLE = "AUTOPATCH_PETREL_OPTIONS"
ENDPOINT_KEYS = ("host_base", "endpoint_url", "enable_https", "account_id")
CREDENTIAL_KEYS = ("access_key", "secret_key", "session_token")

_ENCRYPTIONS = {
    **dict.fromkeys(("aes256", "aes-256", "sse-s3"), "AES256"),
    **dict.fromkeys(("aws:kms", "kms", "sse-kms"), "aws:kms"),
    "aws:kms:dsse": "aws:kms:dsse",
    "none": "",
}
_STYLES = {"non-virtual": "path", "path": "path", "virtual": "virtual", "auto": ""}
_OF_OBJECTS = ("server_side_encryption", "kms_key_id", "storage_class", "requester_pays")
# Ignored in silence, these names would leave the data unencrypted, or the requests anonymous.
_OTHER_TOOLS = {
    **dict.fromkeys(("sse", "encryption"), "server_side_encryption"),
    **dict.fromkeys(("ak", "access_key_id", "aws_access_key_id", "accesskeyid", "secret_id"), "access_key"),
}
_AWS_CLASS = re.compile(r"(?i)standard|\w+[_-](ia|ir|tiering|archive|redundancy|onezone)|glacier|(near|cold)line")


def _switch(value: str) -> str | None:
    return {True: "true", False: "false", None: None}[settings.parse_switch(value)]


def _encryption(value: str) -> str | None:
    return {True: "AES256", False: "", None: _ENCRYPTIONS.get(value.lower())}[settings.parse_switch(value)]


def _matching(pattern: str) -> Callable[[str], str | None]:
    """These values become headers or host names, so they hold no space and no control character."""
    return lambda value: value if re.fullmatch(pattern, value, re.ASCII) else None


def _storage_class(value: str) -> str | None:
    """A Ceph site names its own classes, and their letter case counts."""
    return _matching(r"[\w.-]+")(value.upper().replace("-", "_") if _AWS_CLASS.fullmatch(value) else value)


# For each key, what gives a value its one spelling or None, and what is accepted.
_KEYS: dict[str, tuple[Callable[[str], str | None], str]] = {
    "server_side_encryption": (_encryption, "AES256, aws:kms, aws:kms:dsse or none"),
    "kms_key_id": (_matching(r"[\w:/.@+-]+"), "a key's id, alias or ARN"),
    "storage_class": (_storage_class, "a name such as STANDARD_IA"),
    "requester_pays": (lambda value: "true" if value.lower() == "requester" else _switch(value), "True or False"),
    "address_style": (lambda value: _STYLES.get(value.lower()), "non-virtual or virtual"),
    "get_retry_max": (_matching(r"\d+"), "a whole number"),
    "verify_ssl": (_switch, "True or False"),
    "region": (_matching(r"[\w.:-]+"), "a name such as us-east-1"),
}


def checked(section: Section, place: str) -> Section:
    """The options among its keys, each in its one spelling. An empty value stands for the default."""
    given = {"region": section["region_name"]} if "region_name" in section else {}
    found = {}
    for key, value in (given | section).items():
        if key in _KEYS:
            spell, accepted = _KEYS[key]
            if (spelt := value and spell(value)) is None:  # the value is not shown: it may be a misplaced secret
                raise ValueError(f"{key} of {place} must be {accepted}")
            found[key] = spelt
        elif (meant := _OTHER_TOOLS.get(key) or _resembling(key, _OF_OBJECTS)) and meant not in section:
            log.warning(f"{key} of {place} is ignored; did you mean {meant}?")
    if found.get("kms_key_id") and not found.setdefault("server_side_encryption", "aws:kms").startswith("aws:kms"):
        raise ValueError(f"kms_key_id of {place} needs server_side_encryption = aws:kms")
    return found


def from_variable() -> Section:
    """Raises ValueError for any bad entry. Leaving it out could mean writing without encryption."""
    found: Section = {}
    entries = re.split(r"[,;\s]+", re.sub(r"[ \t]*=[ \t]*", "=", settings.text(VARIABLE)))
    for number, entry in enumerate(filter(None, entries), start=1):
        name, _, value = entry.partition("=")
        key, value = name.strip("\"'").lower().replace("-", "_"), value.strip("\"'")
        if key in (*ENDPOINT_KEYS, *CREDENTIAL_KEYS):
            raise ValueError(f"{VARIABLE} cannot set {key}: an endpoint and its keys belong in petreloss.conf")
        if key not in _KEYS:  # it is not shown: it may be a secret
            advice = f"did you mean {meant}?" if (meant := _resembling(key, _KEYS)) else f"use {', '.join(_KEYS)}"
            raise ValueError(f"entry {number} of {VARIABLE} is not key=value with a known key; {advice}")
        if not value:
            raise ValueError(f"{key} of {VARIABLE} has no value; write {key}=VALUE")
        if found.setdefault(key, value) != value:
            raise ValueError(f"{key} of {VARIABLE} has two values")
    return checked(found, VARIABLE)


def problems() -> list[str]:
    try:
        from_variable()
    except ValueError as cause:
        return [f"no bucket can be used: {cause}"]
    return []


def _resembling(key: str, known: Iterable[str]) -> str:
    return "".join(get_close_matches(key, known, n=1, cutoff=0.8))
