"""Fixtures for tests that use a bucket."""

import functools
import subprocess
import sys
import textwrap

import pytest

from tests.rigs.proxy import Proxy


@pytest.fixture
def petrel(run, bucket):
    """Like `run`, with the feature on, `os` and `sys` imported, and the bucket's location in `ROOT`.

    A program in a file finds the location in the variable `ROOT`.
    """
    run.env["ROOT"] = bucket.url

    def through(runner, code, *args, features="petrel", **options):
        if isinstance(code, str):
            code = f"import os, sys\nROOT = {bucket.url!r}\n" + textwrap.dedent(code)
        return runner(code, *args, features=features, **options)

    call = functools.partial(through, run)
    call.start = functools.partial(through, run.start)
    return call


@pytest.fixture
def proxy(run, bucket):
    """Stands between `run`'s processes and the server."""
    with Proxy(run.env["AWS_ENDPOINT_URL"]) as proxy:
        run.env["AWS_ENDPOINT_URL"] = proxy.endpoint
        yield proxy


@pytest.fixture
def small_disk(run):
    """`small_disk(mebibytes)` is a `python=` whose cache folder is a tmpfs, in a mount namespace of its own."""
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", run.home], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk")

    def python(mebibytes):
        run.cache.mkdir(exist_ok=True)
        script = run.folder / "python"
        mount = f'mount -t tmpfs -o size={mebibytes}m none "$AUTOPATCH_CACHE_DIR"'
        script.write_text(f'#!/bin/sh\nexec unshare -rm sh -c \'{mount} && exec {sys.executable} "$@"\' sh "$@"\n')
        script.chmod(0o755)
        return script

    return python
