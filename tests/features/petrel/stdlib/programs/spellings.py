"""Write a file through each form of a location, and print its key. Arguments: the bucket's name, and a scheme."""

import glob
import os
import sys
from pathlib import Path


class Custom:
    def __init__(self, path):
        self.path = path

    def __fspath__(self):
        return self.path


class Text(str):
    pass


forms = [str, Text, os.fsencode, Path, Custom, lambda url: Custom(url.encode()), os.path.normpath]
forms += [os.path.abspath, os.path.realpath, os.path.relpath, lambda url: Path(url).resolve()]
forms += [lambda url: os.path.join("out", url), lambda url: os.path.join("s3://other/run", url)]
scheme = sys.argv[2]
for form in forms:
    key = os.urandom(4).hex()
    folder, path = form(f"{scheme}://{sys.argv[1]}/{key}"), form(f"{scheme}://{sys.argv[1]}/{key}/file")
    with open(path, "w") as file:
        file.write(key)
    spelt = os.fspath(path)
    assert file.name == spelt
    assert [entry.path for entry in os.scandir(folder)] == [spelt]
    assert glob.glob(spelt + (b"*" if isinstance(spelt, bytes) else "*")) == [spelt]
    assert list(os.walk(folder)) == [(os.fspath(folder), [], [spelt[-4:]])]
    print(key)
assert os.path.isdir(os.path.dirname(f"s3://{sys.argv[1]}"))
