import os
import shutil

import pytest

from tests.rigs.bucket import Bucket
from tests.rigs.runner import Runner
from tests.rigs.s3_server import S3Server, aws_environment
from tests.rigs.toys import Toys

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture
def run(tmp_path):
    """Runs Python in a subprocess: `run(code, *args, features="petrel")`."""
    return Runner(tmp_path / "run")


@pytest.fixture
def toys(run):
    """A toy library and plug-in features for `run`'s processes."""
    return Toys(run)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    with S3Server(folder) as server:
        yield server
    shutil.rmtree(folder)


@pytest.fixture
def bucket(s3_server, run):
    """A fresh bucket, which `run`'s processes reach through the standard AWS variables."""
    run.env |= aws_environment(s3_server.endpoint)
    return Bucket(s3_server.endpoint)
