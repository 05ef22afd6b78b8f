"""From the names that people type to features and patches."""

import sys

from autopatch.base.settings import canonical
from autopatch.engine.feature import Feature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from importlib.metadata import EntryPoint
    from types import ModuleType

ENTRY_POINT_GROUP = "autopatch.features"
_OFF = ("0", "off", "none")
_SEPARATORS = str.maketrans(dict.fromkeys(",;\"'", " "))


class BadName(ValueError):
    """A name that is unknown, or whose feature cannot be loaded."""


class Selection:
    """What a list of names asks for. `left_out` holds full patch names."""

    def __init__(self) -> None:
        self.features: dict[str, Feature] = {}
        self.left_out: set[str] = set()
        self.problems: list[str] = []


def load_module(name: str) -> "ModuleType":
    """`importlib.import_module`, without the cost of importing importlib at start-up."""
    __import__(name)
    return sys.modules[name]


def built_in_names() -> dict[str, tuple[str, ...]]:
    """Each built-in name with the features that it stands for."""
    names: dict[str, tuple[str, ...]] = load_module("autopatch.features").BUILT_IN
    return names


def library_marks() -> dict[str, str]:
    """For each library that a built-in feature knows, a submodule by which to recognise it."""
    marks: dict[str, str] = load_module("autopatch.features.marks").LIBRARY_MARKS
    return marks


def plug_ins() -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points

    return {canonical(entry.name): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def feature_names() -> list[str]:
    """Every feature, without the built-in aliases and groups."""
    built_in = built_in_names()
    return [name for name in built_in if built_in[name] == (name,)] + sorted(plug_ins().keys() - built_in.keys())


def find(name: str) -> list[Feature]:
    """The features that a canonical name stands for. Empty if there is none."""
    if name in built_in_names():
        return [_load_built_in(each) for each in built_in_names()[name]]
    entry = None if "." in name else plug_ins().get(name)
    return [_load_plug_in(name, entry)] if entry else []


def _load_built_in(name: str) -> Feature:
    try:
        feature: Feature = load_module(f"autopatch.features.{name.replace('-', '_')}").FEATURE
    except Exception as error:  # a damaged installation must not take the other features with it
        raise BadName(f"feature {name!r} failed to load: {error!r}") from error
    return feature


def _load_plug_in(name: str, entry: "EntryPoint") -> Feature:
    from autopatch.engine.patch import patches_in

    try:
        module = entry.load()
        patches = patches_in(module)
    except Exception as error:
        raise BadName(f"plug-in {name!r} ({entry.value}) failed to load: {error!r}") from error
    if not patches:
        raise BadName(f"plug-in {name!r} ({entry.value}) must be a module that holds @patch functions")
    return Feature(name, (module.__doc__ or "").strip().partition("\n")[0], patches=patches)


def split(texts: "Iterable[str]") -> list[str]:
    words = canonical(" ".join(texts)).translate(_SEPARATORS).split()
    return [word for word in dict.fromkeys(words) if word not in _OFF]


def select(texts: "Iterable[str]") -> Selection:
    selection = Selection()
    for word in sorted(split(texts), key=lambda word: word.startswith("-")):
        name = word.removeprefix("-")
        try:
            features = find(name)
            if word == name and features:
                selection.features.update({feature.name: feature for feature in features})
            elif word == name:
                raise unknown(name, [*built_in_names(), *plug_ins()], "feature")
            elif features:
                for feature in features:
                    selection.features.pop(feature.name, None)
            else:
                selection.left_out.update(find_patches(name, selection.features.values()))
        except BadName as error:
            selection.problems.append(str(error))
    return selection


def find_patches(name: str, among: "Iterable[Feature]") -> list[str]:
    """The full names of the patches called `feature.patch`, or just `patch` in one of `among`."""
    from autopatch.engine.describe import describe

    owner, _, short_name = name.rpartition(".")
    features = find(owner) if owner else among
    known = [each.name for feature in features for each in describe(feature)]
    matches = [each for each in known if each.endswith(f".{short_name}")]
    if not matches:
        short_names = [] if owner else [each.rpartition(".")[2] for each in known]
        raise unknown(name, [*built_in_names(), *known, *short_names], "feature or patch")
    return matches


def unknown(name: str, known: "Iterable[str]", kind: str) -> BadName:
    from difflib import get_close_matches

    close = get_close_matches(name, list(known), n=1)
    hint = f"did you mean {close[0]!r}?" if close else "`autopatch list` shows the names"
    return BadName(f"unknown {kind} {name!r}; {hint}")
