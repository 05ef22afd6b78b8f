"""A network namespace with nothing but loopback, for libraries that know a vendor's address."""

import contextlib
import fcntl
import socket
import struct
import subprocess
import sys
import threading

_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS, IFF_UP


def is_possible():
    return subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode == 0


@contextlib.contextmanager
def namespace(script, port):
    """Makes `script` a Python that runs inside. There `port` leads to the same port out here, and nothing else does."""
    ours, theirs = socket.socketpair()
    command = ["unshare", "-rn", sys.executable, __file__, str(port)]
    with subprocess.Popen(command, stdin=theirs) as holder, ours:
        theirs.close()
        with socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]) as listener:
            threading.Thread(target=_forward, args=(listener, port), daemon=True).start()
            enter = f"nsenter --user --net --preserve-credentials --target {holder.pid}"
            script.write_text(f'#!/bin/sh\nexec {enter} {sys.executable} "$@"\n')
            script.chmod(0o755)
            yield script
            listener.shutdown(socket.SHUT_RDWR)


def _forward(listener, port):
    with contextlib.suppress(OSError):
        while inside := listener.accept()[0]:
            threading.Thread(target=_join, args=(inside, port), daemon=True).start()


def _join(inside, port):
    with inside, socket.create_connection(("127.0.0.1", port)) as outside:
        answers = threading.Thread(target=_pump, args=(outside, inside), daemon=True)
        answers.start()
        _pump(inside, outside)
        answers.join()


def _pump(source, target):
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


if __name__ == "__main__":  # a socket stays in the namespace where it was made, whoever holds it
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as server, socket.socket(fileno=0) as parent:
        socket.send_fds(parent, [b"."], [server.fileno()])
        parent.recv(1)
