import os
import shutil

import pytest

from tests.rigs.bucket import Bucket
from tests.rigs.ceph import Ceph
from tests.rigs.runner import Runner
from tests.rigs.s3_server import S3Server
from tests.rigs.toys import Toys

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_addoption(parser):
    parser.addoption("--ceph", choices=["http", "tls"], help="use Ceph's radosgw as the S3 server")


def pytest_collection_modifyitems(config, items):
    """With Ceph, only the tests that reach it. The proxy speaks HTTP, so those that use it gain nothing from TLS."""
    if ceph := config.getoption("ceph"):
        items[:] = [each for each in items if "bucket" in each.fixturenames]
        items[:] = [each for each in items if not each.get_closest_marker("any_server")]
        items[:] = [each for each in items if ceph == "http" or "proxy" not in each.fixturenames]


@pytest.fixture
def run(tmp_path):
    """Runs Python in a subprocess: `run(code, *args, features="petrel")`."""
    return Runner(tmp_path / "run")


@pytest.fixture
def toys(run):
    """A toy library and plug-in features for `run`'s processes."""
    return Toys(run)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory, pytestconfig):
    folder, ceph = tmp_path_factory.mktemp("s3"), pytestconfig.getoption("ceph")
    with Ceph(folder, tls=ceph == "tls") if ceph else S3Server(folder) as server:
        yield server
    shutil.rmtree(folder)


@pytest.fixture
def bucket(s3_server, run):
    """A fresh bucket, which `run`'s processes reach through the standard AWS variables."""
    run.env |= s3_server.environment()
    return Bucket(s3_server.endpoint)
