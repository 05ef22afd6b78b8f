"""The web's store in this process, against servers on loopback."""

import os
import types

import pytest

from autopatch.storage.location import served
from autopatch.storage.stores import connections
from autopatch.storage.stores.http import client
from tests.rigs.ceph import make_certificate
from tests.rigs.web_server import WebServer


@pytest.fixture(autouse=True)
def _web(monkeypatch, tmp_path):
    monkeypatch.setattr(served, "web", True)
    monkeypatch.setenv("AUTOPATCH_CACHE_DIR", str(tmp_path / "cache"))
    for name in [name for name in os.environ if name.lower().endswith(("_proxy", "_ca_bundle"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(connections, "_pools", {})
    monkeypatch.setattr(client, "_answered", set())


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The client's pauses, which move its clock and take no time."""
    taken = []
    monkeypatch.setattr(client, "time", types.SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken)))
    return taken


@pytest.fixture
def server(request):
    with WebServer(getattr(request, "param", "nginx")) as server:
        yield server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"))
