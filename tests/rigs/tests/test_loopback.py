"""The events are raised by hand, so that nothing is sent even if the hook is broken."""

import socket
import sys

import pytest


@pytest.mark.parametrize("host", ["store.invalid", "192.0.2.1", "2001:db8::1"])
def test_this_process_may_neither_look_up_nor_reach_another_host(host):
    with pytest.raises(RuntimeError, match="loopback only"):
        sys.audit("socket.getaddrinfo", host, 443, 0, 0, 0)
    with socket.socket() as client, pytest.raises(RuntimeError, match="loopback only"):
        sys.audit("socket.connect", client, (host, 443))


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_it_reaches_loopback(host):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection((host, address[1])) as client:
            assert client.getpeername() == address
