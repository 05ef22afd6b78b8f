"""`petreloss.conf` as the SDK shows it to programs. A change made here reaches no client."""

import errno
import os
from typing import Any

from autopatch.base import settings
from autopatch.storage.configuration import petreloss

from . import exception

_REQUIRED: Any = object()


class Section(dict[str, str]):
    def __missing__(self, key: str) -> str:
        raise exception.ConfigKeyNotFoundError(key)

    def __repr__(self) -> str:
        return f"<Section with {', '.join(self)}>"  # not the secrets

    def get(self, key: str, default: Any = _REQUIRED) -> Any:
        return self[key] if default is _REQUIRED else super().get(key, default)

    def has_option(self, key: str) -> bool:
        return key in self

    def get_boolean(self, key: str, default: Any = _REQUIRED) -> bool:
        if (value := settings.parse_switch(str(self.get(key, default)))) is None:
            raise exception.ConfigKeyTypeError(f"{key} must be True or False")
        return value

    def get_int(self, key: str, default: Any = _REQUIRED) -> int:
        try:
            return int(self.get(key, default))
        except ValueError:
            raise exception.ConfigKeyTypeError(f"{key} must be a whole number") from None


class Config:
    """Each cluster's section, with what it inherits."""

    def __init__(self, conf_path: Any, *args: Any, **kwargs: Any) -> None:
        path = os.path.expanduser(os.fsdecode(conf_path))
        try:
            with open(path, "rb") as file:
                defaults, clusters = petreloss.parse(file.read())
        except FileNotFoundError:
            raise exception.ConfigFileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path) from None
        except ValueError as cause:
            raise exception.InvalidConfigError(f"{path}: {cause}") from None
        self._defaults = Section(defaults)
        self._sections = {name: Section(defaults | own) for name, own in clusters.items()}
        for section in self._sections.values():
            if host := petreloss.host_of(dict(section)):
                section["endpoint_url"] = host

    def __getitem__(self, name: str) -> Section:
        if name not in self._sections:
            raise exception.ConfigSectionNotFoundError(name)
        return self._sections[name]

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        return self[name] if default is _REQUIRED else self._sections.get(name, default)

    def has_option(self, name: str) -> bool:
        return name in self._sections

    def default(self) -> Section:
        return self._defaults

    def items(self) -> list[tuple[str, Section]]:
        return list(self._sections.items())
