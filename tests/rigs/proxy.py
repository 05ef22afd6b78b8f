"""A loopback proxy in front of the S3 server, which records requests and spoils those that a test picks."""

import contextlib
import http.client
import socket
import ssl
import struct
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass
class Request:
    method: str
    key: str
    query: dict
    headers: dict
    body: bytes
    received: int = 0  # bytes in the answer's body

    @staticmethod
    def key_in(path):
        return unquote(path[1:].partition("/")[2])

    @property
    def kind(self):
        copies = "x-amz-copy-source" in self.headers
        if "partNumber" in self.query:
            return "copy-part" if copies else "part"
        if "uploadId" in self.query:
            return {"POST": "complete", "DELETE": "abort", "GET": "list-parts"}[self.method]
        for word, kind in (
            ("uploads", "start"),
            ("versioning", "versioning"),
            ("prefix", "list"),
            ("delete", "delete-many"),
        ):
            if word in self.query:
                return kind
        return "copy" if copies else self.method.lower()


def s3_error(status, code):
    """A fault that answers in the server's place."""
    return lambda exchange: exchange.answer(status, {}, f"<Error><Code>{code}</Code></Error>".encode())


def reset_in_body(exchange):
    exchange.answer(*exchange.forward(), cut=True)
    exchange.hang_up(reset=True)


def short_body(exchange):
    exchange.answer(*exchange.forward(), cut=True)
    exchange.hang_up()


def reset_at_once(exchange):
    exchange.hang_up(reset=True)


def lose_answer(exchange):
    """The server does the work, and the client never hears."""
    exchange.forward()
    exchange.hang_up(reset=True)


def flip_a_byte(exchange):
    body = exchange.seen.body
    exchange.seen.body = body[:-1] + bytes([body[-1] ^ 1])
    exchange.pass_on()


def stall(exchange):
    """Say nothing until the client gives up."""
    exchange.connection.recv(1)
    exchange.hang_up()


def after(action):
    """A fault that lets the test do something, and then passes the request on."""

    def fault(exchange):
        action()
        exchange.pass_on()

    return fault


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    upstream = None

    def serve(self):
        parts = urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return self.hang_up()
        headers = {name.lower(): value for name, value in self.headers.items()}
        key = Request.key_in(parts.path)
        self.seen = Request(self.command, key, parse_qs(parts.query, keep_blank_values=True), headers, body)
        try:
            self.server.fault_for(self.seen)(self)
        except (OSError, http.client.HTTPException):
            self.hang_up(reset=True)
        self.seen.body = b""

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def forward(self):
        return self.ask_upstream(self.command, self.path, self.seen.body, self.seen.headers)

    def ask_upstream(self, method, path, body, headers):
        self.upstream = self.upstream or http.client.HTTPConnection(self.server.upstream)
        self.upstream.request(method, path, body or None, headers)
        response = self.upstream.getresponse()
        return response.status, dict(response.getheaders()), response.read()

    def pass_on(self):
        self.answer(*self.forward())

    def answer(self, status, headers, body, cut=False):
        self.seen.received = len(body)
        self.send_response_only(status)
        headers = {name.lower(): value for name, value in headers.items() if name.lower() != "transfer-encoding"}
        for name, value in ({"content-length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if cut else body)

    def hang_up(self, reset=False):
        self.close_connection = True
        with contextlib.suppress(OSError):
            if reset:
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.rfile.close()
                self.connection.close()

    def finish(self):
        if self.upstream:
            self.upstream.close()
        super().finish()

    def log_message(self, *arguments):
        pass


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, upstream, certificate_and_key=None, exchange=Exchange):
        super().__init__(("127.0.0.1", 0), exchange)
        self.upstream = urlsplit(upstream).netloc
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        if certificate_and_key:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate_and_key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.endpoint = self.endpoint.replace("http", "https")
        self.requests = []
        self.trials = []  # those by which the client finds out what the server can do; they are not spoilt
        self.faults_done = 0
        self._rules = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def spoil(self, kinds, fault, *, times=1, skip=0):
        """Apply `fault` to `times` requests of these kinds (None: to all), after letting `skip` through."""
        self._rules.append({"kinds": kinds.split(), "fault": fault, "times": times, "skip": skip})

    def mend(self):
        self._rules.clear()

    def of_kind(self, kinds):
        return [request for request in self.requests if request.kind in kinds.split()]

    def bytes_fetched(self):
        return sum(request.received for request in self.of_kind("get"))

    def fault_for(self, request):
        if ".autopatch-trial-" in request.key:
            self.trials.append(request)
            return Exchange.pass_on
        with self._lock:
            self.requests.append(request)
            for rule in self._rules:
                if request.kind not in rule["kinds"] or rule["times"] == 0:
                    continue
                if rule["skip"]:
                    rule["skip"] -= 1
                    continue
                rule["times"] = rule["times"] and rule["times"] - 1
                self.faults_done += 1
                return rule["fault"]
        return Exchange.pass_on

    def handle_error(self, request, client_address):
        pass  # clients are killed on purpose

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
