import builtins
import importlib.util
import itertools
import os
import sys
from pathlib import Path

import autopatch


def is_there(path):
    return os.path.exists(path) and Path(path).read_text() == "here"


def applied():
    """The patches of `open`."""
    return [row.name for row in autopatch.status() if row.name.endswith(".open-file") and row.state == "applied"]


url, key = sys.argv[1:]
original = builtins.open
for turned_on, turned_off in itertools.product(itertools.permutations(["http", "petrel"]), repeat=2):
    on = set()
    for name in (*turned_on, *turned_off):
        (autopatch.disable if name in on else autopatch.enable)(name)
        on ^= {name}
        assert (is_there(url), is_there(key)) == ("http" in on, "petrel" in on), on
        assert bool(importlib.util.find_spec("petrel_client")) == ("petrel" in on)
        assert applied() == [f"{each}.open-file" for each in sorted(on)[-1:]]
    assert builtins.open is original

autopatch.enable("http,petrel,-http.listdir")
autopatch.disable("petrel")
with autopatch.enabled("petrel"):
    assert is_there(url) and is_there(key)
assert is_there(url) and not is_there(key)
assert [row.state for row in autopatch.status() if row.name == "http.listdir"] == ["skipped"]
