"""A feature whose modules of patches load around the library `toy`."""

import autopatch
from autopatch.engine import catalog, registry
from autopatch.engine.feature import Feature


def enable():
    selection = catalog.Selection()
    selection.features["lazy"] = Feature(
        "lazy", "", before_import={"toy": ["early"]}, after_import={"toy": ["plug_shout", "unloadable"]}
    )
    registry.enable(selection)


def states():
    print(*[row.state for row in autopatch.status()])
