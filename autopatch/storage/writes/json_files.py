"""The small records that outlive a process: a spool's state, an append's attempt, an upload's note."""

import json
from typing import Any

from autopatch.base.originals import open, os


def read_json(path: str) -> Any:
    with open(path, encoding="utf-8") as file:
        return json.load(file)


def write_json(path: str, fields: dict[str, object]) -> None:
    """A kill leaves the old content or the new."""
    with open(path + ".new", "w", encoding="utf-8") as file:
        json.dump(fields, file)
    os.replace(path + ".new", path)
