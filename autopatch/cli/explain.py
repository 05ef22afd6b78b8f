"""Say what a feature or a patch does, and why it exists."""

import argparse
import textwrap

from autopatch.base.settings import canonical
from autopatch.engine import catalog
from autopatch.engine.describe import Description, describe


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a feature, a patch, or feature.patch")


def main(arguments: argparse.Namespace) -> int:
    name = canonical(arguments.name)
    features = catalog.find(name)
    for feature in features:
        print(f"{feature.name}: {feature.summary}\n")
        _show(describe(feature))
    if not features:
        everything = list(catalog.select(catalog.feature_names()).features.values())
        wanted = catalog.find_patches(name, everything)
        _show([patch for feature in everything for patch in describe(feature) if patch.name in wanted])
    return 0


def _show(patches: list[Description]) -> None:
    for patch in patches:
        print(f"{patch.name}  ({', '.join(patch.targets) or patch.library})")
        print(textwrap.indent(patch.doc, "    "), end="\n\n")
