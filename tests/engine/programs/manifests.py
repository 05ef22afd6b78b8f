import importlib.util

import autopatch
from autopatch.engine import catalog, registry
from autopatch.engine.feature import Feature, Manifest


def sought():
    selection = catalog.Selection()
    selection.features["lazy"] = Feature("lazy", "", when_sought={"absent": ["plug_shout"]})
    registry.enable(selection)
    import toy

    print(toy.greet())
    assert importlib.util.find_spec("absent") is None
    print(toy.greet())


def conditional():
    included = Manifest(at_start=["plug_inner"])
    feature = Feature("lazy", "", after_import={"toy": ["plug_shout"]}, includes=[included], unless=lambda: "not today")
    selection = catalog.Selection()
    selection.features["lazy"] = feature
    registry.enable(selection)
    import toy

    print(toy.greet())
    print(*(f"{row.state}: {row.reason}" for row in autopatch.status() if row.name == "lazy.upper-case"))
