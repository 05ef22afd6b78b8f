"""List the features that AUTOPATCH can name."""

import argparse

from autopatch.base import log
from autopatch.engine import catalog, registry


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(arguments: argparse.Namespace) -> int:
    names = catalog.feature_names()
    aliases = {name: members for name, members in catalog.built_in_names().items() if name not in names}
    width = max(map(len, (*names, *aliases)))
    status = 0
    for name in names:
        try:
            (feature,) = catalog.find(name)
            print(f"{name:{width}}  {'on ' if registry.is_enabled(name) else 'off'}  {feature.summary}")
        except catalog.BadName as error:
            log.error(str(error))
            status = 1
    for name, members in aliases.items():
        print(f"{name:{width}}       The same as {', '.join(members)}")
    return status
