"""A loopback proxy with the latency and the per-connection speed of object storage. Usage: slowlink.py PORT UPSTREAM

Linux only: `os.splice` keeps the proxy's own CPU cost small.
"""

import contextlib
import fcntl
import os
import socket
import sys
import threading
import time

DELAY = 0.020  # before the first byte of every reply
RATE = 50e6  # bytes a second, for each connection and direction
_CHUNK = 256 << 10
_BURST = 0.005


def _pump(source, target, asked, is_reply):
    out_of_pipe, into_pipe = os.pipe()
    fcntl.fcntl(into_pipe, fcntl.F_SETPIPE_SZ, _CHUNK)
    due = 0.0
    try:
        while count := os.splice(source.fileno(), into_pipe, _CHUNK):
            if not is_reply:
                asked.set()
            elif asked.is_set():
                asked.clear()
                time.sleep(DELAY)
            now = time.monotonic()
            due = max(due, now - _BURST) + count / RATE
            if due > now:
                time.sleep(due - now)
            while count:
                count -= os.splice(out_of_pipe, target.fileno(), count)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        for each in (source, target):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
    finally:
        os.close(out_of_pipe)
        os.close(into_pipe)


def _serve(client, upstream):
    with client, socket.create_connection(("127.0.0.1", upstream)) as server:
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        asked = threading.Event()
        requests = threading.Thread(target=_pump, args=(client, server, asked, False), daemon=True)
        requests.start()
        _pump(server, client, asked, True)
        requests.join()


if __name__ == "__main__":
    port, upstream = map(int, sys.argv[1:])
    with socket.create_server(("127.0.0.1", port), backlog=512) as listener:
        print("ready", flush=True)
        while True:
            threading.Thread(target=_serve, args=(listener.accept()[0], upstream), daemon=True).start()
