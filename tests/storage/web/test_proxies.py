"""The pools, which the S3 client uses too, behind each kind of proxy."""

import pytest

from autopatch.storage import fs
from autopatch.storage.location import locate
from autopatch.storage.stores import connections
from tests.rigs.web_server import ForwardProxy, WebServer

CONTENT = bytes(range(256)) * 4096


def read(url):
    with fs.files.open_file(locate(url), "rb") as file:
        return file.read()


@pytest.mark.parametrize("proxy_has_tls", [False, True])
@pytest.mark.parametrize("kind", ["nginx", "http.server"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_through_a_proxy(scheme, kind, proxy_has_tls, certificate, monkeypatch):
    with (
        WebServer(kind, certificate if scheme == "https" else None) as server,
        ForwardProxy(certificate if proxy_has_tls else None) as proxy,
    ):
        monkeypatch.setenv(f"{scheme}_proxy", proxy.url.replace("//", "//me:p%40ss@"))
        monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate[0]))
        assert read(server.put("a", CONTENT)) == CONTENT
    asked = {(each.method, each.headers["proxy-authorization"]) for each in proxy.requests}
    assert asked == {("CONNECT" if scheme == "https" else "GET", "Basic bWU6cEBzcw==")}
    assert not any("proxy-authorization" in each.headers for each in server.requests)


def test_an_untrusted_proxy_gets_no_password(server, certificate, monkeypatch):
    with ForwardProxy(certificate) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:hunter2@"))
        with pytest.raises(OSError, match="or its proxy is not trusted") as caught:
            read(server.put("a", b""))
    assert not proxy.requests and "hunter2" not in str(caught.value)


def test_no_proxy_and_a_proxy_that_is_not_supported(server, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://me:hunter/2@127.0.0.1:9")
    with pytest.raises(OSError, match=r"\(http_proxy is not a valid URL\)"):
        read(server.put("a", b"a"))
    monkeypatch.setenv("http_proxy", "socks5://127.0.0.1:9")
    with pytest.raises(OSError, match="http_proxy names a socks5 proxy"):
        read(server.put("a", b"a"))
    monkeypatch.setenv("no_proxy", "example.org,127.0.0.1")
    assert read(f"{server.url}/a") == b"a"


def test_only_so_many_pools_are_kept():
    for port in range(1000, 1200):
        connections.pool_for(f"http://127.0.0.1:{port}", True)
    assert len(connections._pools) == connections._MOST_POOLS
