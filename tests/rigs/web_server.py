"""Web servers and a forward proxy on loopback, with the quirks of real ones."""

import contextlib
import gzip
import hashlib
import http.client
import re
import selectors
import socket
import ssl
import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

LONG_AGO = 1_600_000_000

# What each kind of server does otherwise than nginx
KINDS = {
    "nginx": {},
    "http.server": {"ranges": False, "etag": None, "keeps_alive": False},
    "weak etag": {"etag": "weak"},
    "only a weak etag": {"etag": "weak", "modified": None},
    "only a time": {"etag": None},
    "just modified": {"etag": None, "modified": "now"},
    "no validator": {"etag": None, "modified": None},
    "chunked": {"ranges": False, "chunked": True},
    "gzip": {"gzip": True},
    "short ranges": {"longest_range": 2**20},
}


class Request(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]


class _Listening(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler, certificate):
        super().__init__(("127.0.0.1", 0), handler)
        self.requests = []
        self.tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if self.tls:
            self.tls.load_cert_chain(*certificate)
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, address):
        with contextlib.suppress(OSError), self.tls.wrap_socket(request, True) if self.tls else request as connection:
            super().finish_request(connection, address)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def note(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(request := Request(self.command, self.path, headers))
        return request

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class WebServer(_Listening):
    """Serves `files`, by their paths without the first slash. It refuses HEAD, as a presigned address does.

    `intercept` may answer in its place: it is given each `Request`, and returns None or (status, headers, body).
    """

    ranges, keeps_alive, chunked, gzip = True, True, False, False
    etag, modified, longest_range = "strong", LONG_AGO, 2**62
    hang_ups = 0  # how many more bodies that are longer than a first block are cut short

    def __init__(self, kind="nginx", certificate=None):
        super().__init__(_Files, certificate)
        vars(self).update(KINDS[kind])
        self.files, self.extra_headers = {}, {}
        self.intercept = lambda request: None

    def put(self, name, content):
        """As an edit on a disk, it moves the time on."""
        self.files[name] = content
        if isinstance(self.modified, int):
            self.modified += 1
        return f"{self.url}/{name}"


class _Files(_Handler):
    def do_GET(self):
        server, request = self.server, self.note()
        if given := server.intercept(request):
            return self.answer(*given)
        path, _, query = self.path[1:].partition("?")
        content = server.files.get(f"{unquote(path)}?{query}", server.files.get(unquote(path)))
        if content is None:
            return self.answer(404, body=b"<html>not found</html>")
        status, headers = 200, self._describe(content)
        if server.gzip:
            content, headers["Content-Encoding"] = gzip.compress(content, 1, mtime=0), "gzip"
        if server.ranges and (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))):
            start = int(asked[1])
            stop = min(int(asked[2]) + 1, len(content), start + server.longest_range)
            if start >= stop:
                return self.answer(416, {"Content-Range": f"bytes */{len(content)}"})
            status, headers["Content-Range"] = 206, f"bytes {start}-{stop - 1}/{len(content)}"
            content = content[start:stop]
        headers["Content-Length"] = None if server.chunked else len(content)
        if server.chunked:
            headers["Transfer-Encoding"] = "chunked"
            content = (b"%x\r\n%s\r\n" % (len(content), content) if content else b"") + b"0\r\n\r\n"
        if server.hang_ups and len(content) > 2**19:
            server.hang_ups -= 1
            content, self.close_connection = content[: 2**18 + 100], True
        return self.answer(status, headers, content)

    def _describe(self, content):
        server, digest = self.server, hashlib.md5(content).hexdigest()
        return {
            "ETag": {"strong": f'"{digest}"', "weak": f'W/"{len(content)}"', None: None}[server.etag],
            "Last-Modified": server.modified and formatdate(None if server.modified == "now" else server.modified),
            "Connection": None if server.keeps_alive else "close",
            **server.extra_headers,
        }


class ForwardProxy(_Listening):
    """It reaches loopback only."""

    def __init__(self, certificate=None):
        super().__init__(_Forwarding, certificate)


class _Forwarding(_Handler):
    def do_GET(self):
        request, url = self.note(), urlsplit(self.path)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", url.port)) as server:
            headers = {name: value for name, value in request.headers.items() if name != "proxy-authorization"}
            server.request("GET", self.path.partition(url.netloc)[2], headers=headers)
            answer = server.getresponse()
            self.answer(answer.status, answer.getheaders(), answer.read())

    def do_CONNECT(self):
        self.note()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as server:
            self.answer(200, {"Content-Length": None})
            with selectors.DefaultSelector() as ready:
                ready.register(server, selectors.EVENT_READ, self.connection)
                ready.register(self.connection, selectors.EVENT_READ, server)
                while content := (side := ready.select()[0][0]).fileobj.recv(2**16):
                    side.data.sendall(content)
