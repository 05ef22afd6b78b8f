import contextlib
import tempfile

import pytest

from tests.rigs.proxy import Proxy
from tests.rigs.s3_server import aws_environment
from tests.rigs.seaweedfs import SeaweedFS, find_weed
from tests.rigs.stores import STORES, reaching


@pytest.fixture(scope="module")
def seaweedfs():
    if not find_weed():
        pytest.skip("SeaweedFS is not installed")
    with tempfile.TemporaryDirectory() as folder, SeaweedFS(folder) as server:
        yield server


@pytest.fixture
def on(run, s3_server, request):
    """`on(name)` is a fresh bucket of that store, which `run`'s programs find in `ROOT`.

    With `watched`, its `proxy` records their requests.
    """
    if s3_server.kind != "minio":
        pytest.skip("the other stores are imitated in front of MinIO")
    with contextlib.ExitStack() as stack:

        def on(store, watched=False):
            store = STORES[store] if isinstance(store, str) else store
            endpoint = (request.getfixturevalue("seaweedfs") if store.is_seaweedfs else s3_server).endpoint
            bucket = store.bucket(endpoint)
            run.env |= aws_environment(endpoint) | stack.enter_context(reaching(store, endpoint))
            run.env["ROOT"] = bucket.url
            if watched:
                bucket.proxy = stack.enter_context(Proxy(run.env["AWS_ENDPOINT_URL"]))
                run.env["AWS_ENDPOINT_URL"] = bucket.proxy.endpoint
            return bucket

        yield on
