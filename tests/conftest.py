import os
import sys

import pytest

from tests.rigs import loopback, shared_server
from tests.rigs.runner import Runner, WarmRunner
from tests.rigs.stores import NO_DELETE, STORES, Store
from tests.rigs.toys import Toys
from tests.rigs.warm import S3_CLIENT

pytest_plugins = ["tests.rigs.store_suite"]

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
sys.addaudithook(loopback.refuse_other_hosts)

_SERVER = pytest.StashKey[shared_server.Server]()
_COMPARE_TIMES = {"test_recover.py", "test_faults.py"}
_LONGEST = {"test_workloads.py", "test_idioms.py", "test_lowmem.py"}


def pytest_addoption(parser):
    parser.addoption("--ceph", choices=["http", "tls"], help="use Ceph's radosgw as the S3 server")
    parser.addoption("--store", choices=STORES, help="run as on one of the stores of tests/rigs/stores.py")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """pytest-xdist calls this for each worker, before it starts."""
    if _SERVER not in node.config.stash:
        node.config.stash[_SERVER] = shared_server.start(node.config)
    node.workerinput["s3_server"] = tuple(node.config.stash[_SERVER])


def pytest_collection_modifyitems(config, items):
    if ceph := config.getoption("ceph"):
        items[:] = [each for each in items if _gains_from_ceph(each, ceph)]
    if config.getoption("store"):
        items[:] = [each for each in items if _gains_from_ceph(each, "http")]

    # Workers take whole files in this order. Short ones come last, so that no worker is left to finish alone.
    with_slow_tests = {each.path for each in items if each.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path.name not in _LONGEST, item.path not in with_slow_tests))


def _gains_from_ceph(item, protocol):
    """Only a test that reaches it. The proxy speaks HTTP, so one that uses it gains nothing from TLS."""
    is_worth_it = "bucket" in item.fixturenames and not item.get_closest_marker("any_server")
    return is_worth_it and (protocol == "http" or "proxy" not in item.fixturenames)


@pytest.fixture
def run(tmp_path, request):
    """Runs Python in a subprocess: `run(code, *args, features="petrel")`. Two markers make that cheaper.

    `warm`: each program is a fork of an interpreter that has imported botocore, and the marker's arguments. It is not
    for tests of a process's start or end, of the first import of the client, or of a parent's care for its child.
    `quick_imports`: see `Runner`.
    """
    warm, quick_imports = map(request.node.get_closest_marker, ("warm", "quick_imports"))
    if warm:
        return WarmRunner(tmp_path / "run", preload=(*S3_CLIENT, *warm.args), quick_imports=bool(quick_imports))
    return Runner(tmp_path / "run", quick_imports=bool(quick_imports))


@pytest.fixture
def toys(run):
    """A toy library and plug-in features for `run`'s processes."""
    return Toys(run)


@pytest.fixture(scope="session")
def s3_server(pytestconfig):
    if hasattr(pytestconfig, "workerinput"):
        return shared_server.Server(*pytestconfig.workerinput["s3_server"])
    return shared_server.start(pytestconfig)


@pytest.fixture
def bucket(s3_server, run, request):
    """A fresh bucket, which `run`'s processes reach through the standard AWS variables."""
    run.env |= s3_server.environment()
    store = STORES.get(request.config.getoption("store"), Store())
    bucket = store.bucket(s3_server.endpoint)
    run.known_warning = store.says
    bucket.waits_a_second = store.counts_whole_seconds and request.path.name in _COMPARE_TIMES
    bucket.hides_trials = store.says == NO_DELETE
    if store.root:
        bucket.put("", b"")  # so that it exists, as a bucket does
    return bucket
