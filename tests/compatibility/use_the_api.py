"""A program written against the Python API of release 2dd9daf."""

import json
import os

import autopatch


@autopatch.patch("json:dumps", aliases=["json:no_such_alias"], requires="wrapt>=1", unless=lambda: None, order=1)
def shout(dumps, *args, **kwargs):
    """Use capitals."""
    return dumps(*args, **kwargs).upper()


autopatch.enable(shout)
assert json.dumps("a") == '"A"'
(row,) = autopatch.status()
assert row._fields[:5] == ("name", "feature", "state", "reason", "doc")
assert (row.name, row.state, row.doc) == (f"{row.feature}.shout", "applied", "Use capitals.")
autopatch.disable(shout)
assert json.dumps("a") == '"a"'

listdir = os.listdir
with autopatch.enabled("petrel"):
    assert os.listdir is not listdir
assert os.listdir is listdir

autopatch.enable("petrel", "lowmem")
assert {row.feature for row in autopatch.status()} == {"petrel", "lowmem"}
autopatch.disable()
assert autopatch.status() == [] and os.listdir is listdir
