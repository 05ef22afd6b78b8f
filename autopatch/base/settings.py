"""Read `AUTOPATCH_*` variables as people type them."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_PADDING = " \t\r\n\"'"
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_SIZE_PREFIXES = "kmgt"


class SettingError(ValueError):
    """A variable holds something that we cannot use. Of a list, `items` are the ones at fault."""

    def __init__(self, variable: str, accepted: str, *items: str) -> None:
        super().__init__(variable, accepted, *items)

    def __str__(self) -> str:
        variable, accepted, *items = self.args
        if items:
            return f"{variable}: leaving out {', '.join(map(repr, items))}; use {accepted}"
        return f"{variable}={text(variable)!r} is not understood; use {accepted}"


def problems(*checks: "Callable[[], object]") -> list[str]:
    """Run every check, so that one bad variable does not hide the next."""
    found = []
    for check in checks:
        try:
            check()
        except SettingError as error:
            found.append(str(error))
    return found


def text(variable: str) -> str:
    """The value without the quotes and line ends that env files leave on it. Empty if unset."""
    return os.environ.get(variable, "").strip(_PADDING)


def canonical(name: str) -> str:
    """The one spelling of a feature's or a patch's name."""
    return name.lower().replace("_", "-")


def path(variable: str) -> str:
    return os.path.expanduser(text(variable))


def parse_switch(value: str) -> bool | None:
    return _SWITCH.get(value.lower())


def switch(variable: str) -> bool:
    value = parse_switch(text(variable) or "0")
    if value is None:
        raise SettingError(variable, "1 or 0 (or true, yes, on; false, no, off)")
    return value


def is_strict() -> bool:
    try:
        return switch("AUTOPATCH_STRICT")
    except SettingError:
        return False  # reported at start-up


def size(variable: str, default: int) -> int:
    """A number of bytes: `50GB` and `50G` count in thousands, `50GiB` and `50Gi` in 1,024s."""
    value = text(variable).lower().replace(" ", "").removesuffix("b")
    if not text(variable):
        return default
    base = 1024 if value.endswith("i") else 1000
    value = value.removesuffix("i")
    power = _SIZE_PREFIXES.find(value[-1:] or "?") + 1
    try:
        count = int(float(value[:-1] if power else value) * base**power)
    except (ValueError, OverflowError):
        count = -1
    if count < 0:
        raise SettingError(variable, "a size such as 50GB, 512MiB or 1000000")
    return count


def seconds(variable: str) -> float:
    """A time such as `30s`, `10 min` or `1h30m`. A bare number counts seconds, and an unset variable is 0."""
    import re

    units = {"": 1, "s sec secs second seconds": 1, "ms": 0.001, "m min mins minute minutes": 60}
    units |= {"h hr hrs hour hours": 3600, "d day days": 86400, "w week weeks": 604800}
    unit_of = {name: length for names, length in units.items() for name in names.split(" ")}
    value, part = text(variable).lower(), r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z]*)\s*"
    if parse_switch(value) is False:
        return 0
    parts = re.findall(part, value)
    if re.sub(part, "", value) or any(unit not in unit_of or (not unit and len(parts) > 1) for _, unit in parts):
        raise SettingError(variable, "a time such as 30s, 10m, 1h or 2d")
    return sum(float(count) * unit_of[unit] for count, unit in parts)
