"""The proxy that the environment names for a server, and connections through one that speaks TLS itself."""

import base64
import errno
import http.client
import ssl
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3.util.ssl_


class Proxy(NamedTuple):
    has_tls: bool
    address: str  # with no password
    headers: dict[str, str]


def proxy_for(origin: SplitResult) -> Proxy | None:
    if not (url := getproxies().get(origin.scheme)) or proxy_bypass(origin.netloc):
        return None
    try:
        proxy = urlsplit(url if "://" in url else f"http://{url}")
        _ = proxy.port
    except ValueError:  # its message may quote a password
        raise OSError(errno.EINVAL, f"{origin.scheme}_proxy is not a valid URL") from None
    if proxy.scheme not in ("http", "https"):
        reason = f"{origin.scheme}_proxy names a {proxy.scheme} proxy, and only http and https ones are supported"
        raise OSError(errno.EPROTONOSUPPORT, reason)
    user, _, address = proxy.netloc.rpartition("@")
    return Proxy(proxy.scheme == "https", address, {"Proxy-Authorization": basic_credentials(user)} if user else {})


def basic_credentials(user: str) -> str:
    """For a header, from `name:password` as a URL has it."""
    name, _, password = user.partition(":")
    return "Basic " + base64.b64encode(f"{unquote(name)}:{unquote(password)}".encode(errors="replace")).decode()


class SecureProxyConnection(http.client.HTTPConnection):
    """`http.client` speaks to a proxy in plain text only. To an https server this is TLS inside TLS."""

    def __init__(self, proxy: Proxy, origin: SplitResult, tls: ssl.SSLContext, timeout: float) -> None:
        self.default_port = http.client.HTTPS_PORT
        super().__init__(proxy.address, timeout=timeout)
        self._proxy, self._origin, self._tls = proxy, origin, tls

    def connect(self) -> None:
        try:
            super().connect()
            self.sock = self._tls.wrap_socket(self.sock, server_hostname=self.host)
            if self._origin.scheme == "https":
                self._open_tunnel()
        except BaseException:
            self.close()
            raise

    def _open_tunnel(self) -> None:
        if not (transport := getattr(urllib3.util.ssl_, "SSLTransport", None)):
            raise OSError(errno.EPROTONOSUPPORT, "an https proxy needs urllib3 1.26 or later")
        server = self._origin.netloc if self._origin.port else f"{self._origin.netloc}:{http.client.HTTPS_PORT}"
        headers = "".join(f"{name}: {value}\r\n" for name, value in {"Host": server, **self._proxy.headers}.items())
        self.sock.sendall(f"CONNECT {server} HTTP/1.1\r\n{headers}\r\n".encode())
        with http.client.HTTPResponse(self.sock, method="CONNECT") as answer:
            answer.begin()
        if answer.status != http.HTTPStatus.OK:
            raise OSError(f"Tunnel connection failed: {answer.status}")
        self.sock = transport(self.sock, self._tls, self._origin.hostname)
