"""Turn the feature on and off twice, and compare the standard library with what it was."""

import builtins
import bz2
import fcntl
import filecmp
import genericpath
import glob
import io
import os
import pathlib
import shutil
import sys
import tarfile
import tempfile
import tokenize

import autopatch

modules = [builtins, bz2, fcntl, filecmp, genericpath, glob, io, os, os.path, pathlib, shutil, tarfile]
modules += [tempfile, tokenize]
owners = modules + [each for module in modules for each in vars(module).values() if isinstance(each, type)]
before = [(owner, name, value) for owner in owners for name, value in vars(owner).items()]


def changed():
    return {name for owner, name, value in before if vars(owner)[name] is not value and is_function(value)}


def is_function(value):
    return callable(value) or isinstance(value, (staticmethod, classmethod))


for name in ("first", "second"):
    autopatch.enable("petrel")
    assert changed() >= {"open", "stat", "exists", "rmtree", "iglob", "rglob", "bltn_open", "flock"}
    pathlib.Path(sys.argv[1], name).write_text(name)
    autopatch.disable("petrel")
    assert changed() == set(), changed()
    assert not os.path.exists(f"{sys.argv[1]}/{name}")
