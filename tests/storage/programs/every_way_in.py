"""Try each way into a location, by default the test's bucket, and print each error."""

import glob
import os
import pathlib
import sys

ROOT = os.environ["ROOT"]

root = sys.argv[1] or ROOT
for attempt in (
    lambda: os.makedirs(root + "/out", exist_ok=True),
    lambda: open(root + "/out/a", "w"),
    lambda: open(root + "/out/a"),
    *(
        []
        if sys.argv[1].startswith("s3")
        else [
            lambda: os.path.exists(root + "/out/a"),
            lambda: glob.glob(root + "/out/*.pt"),
            lambda: list(pathlib.Path(root).rglob("*.pt")),
            lambda: list(os.walk(root)),
        ]
    ),
):
    try:
        attempt()
    except OSError as error:
        print(type(error).__name__, error)
    else:
        print("no error")
