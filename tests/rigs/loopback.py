"""Keeps pytest's own process on loopback. `Runner` does that for the programs, through their variables."""

import ipaddress
import socket


def refuse_other_hosts(event, args):
    """An audit hook. Its error is no `OSError`, which clients retry or ignore."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and args[0].family in (socket.AF_INET, socket.AF_INET6):
        host = args[1][0]
    else:
        return
    if not _is_loopback(host):
        raise RuntimeError(f"tests talk to loopback only, and this one asked for {host}")


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "localhost")
