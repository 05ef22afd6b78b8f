"""Create files under schemes that are not served, in seven ways, and print each error."""

import os
import shutil
from pathlib import Path

open("file", "w").close()
for call in (
    lambda: os.makedirs("gs://b/run"),
    lambda: Path("az://b/run").mkdir(parents=True),
    lambda: os.makedirs(os.path.abspath("abfs://b/run")),
    lambda: open("hdfs://b/a", mode="a"),
    lambda: Path("tos://b/a").touch(),
    lambda: shutil.copy("file", "bos://b/a"),
    lambda: os.rename("file", "made-up://b/a"),
):
    try:
        call()
    except OSError as error:
        print(error.strerror)
