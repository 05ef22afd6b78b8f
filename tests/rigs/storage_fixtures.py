"""Fixtures for tests that use a bucket."""

import functools
import textwrap

import pytest

from tests.rigs.proxy import Proxy


@pytest.fixture
def petrel(run, bucket):
    """Like `run`, with the feature on, `os` and `sys` imported, and the bucket's location in `ROOT`."""

    def through(runner, code, *args, features="petrel", **options):
        prelude = f"import os, sys\nROOT = {bucket.url!r}\n"
        return runner(prelude + textwrap.dedent(code), *args, features=features, **options)

    call = functools.partial(through, run)
    call.start = functools.partial(through, run.start)
    return call


@pytest.fixture
def proxy(run, bucket):
    """Stands between `run`'s processes and the server."""
    with Proxy(bucket.endpoint) as proxy:
        run.env["AWS_ENDPOINT_URL"] = proxy.endpoint
        yield proxy
