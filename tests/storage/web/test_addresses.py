"""What counts as a web address, and what is kept out of sight."""

import errno
import os
from collections import OrderedDict
from pathlib import Path

import pytest

from autopatch.storage import fs, web_addresses
from autopatch.storage.location import anchored, locate, locate_bucket, served

SIGNED = "https://me:hunter2@example.org/a/b.pt?sig=s3cr3t//x"


@pytest.mark.parametrize(
    ("path", "url"),
    [
        ("HTTPS://Example.ORG:8443/A%20b/c d#part", "https://example.org:8443/A%20b/c d"),
        (b"http://[::1]:80/a", "http://[::1]:80/a"),
        (Path("http://h/a"), "http://h/a"),
        ("/http:/h/a/./b/../c", "http://h/a/c"),
        ("../../http:/h/../../a", "http://h/a"),
        (f"{os.getcwd()}/http:/h/a", "http://h/a"),
        ("http://h/2020/https://other/a", "http://h/2020/https://other/a"),
        ("http://h/s3://bucket/a", "http://h/s3://bucket/a"),
        ("s3://bucket/http://h/a", "s3://bucket/http:/h/a"),
        ("/cache/http://h/a", None),
        ("git+https://h/a", None),
        ("zip://a::https://h/a", None),
        ("http:a", None),
        ("http://h/\0", None),
    ],
)
def test_spellings(path, url):
    location = locate(path)
    assert (location and location.url) == url


def test_the_web_and_buckets_are_served_apart(monkeypatch):
    assert locate("http://h/a") and not locate_bucket("http://h/a")
    monkeypatch.setattr(served, "buckets", False)
    assert locate("http://h/a") and not locate("s3://bucket/a")
    monkeypatch.setattr(served, "web", False)
    assert not locate("http://h/a")


@pytest.mark.parametrize("url", [SIGNED, SIGNED.encode(), "http://h/?s3cr3t", "http://h/a/?s3cr3t=s3://b/k"])
def test_a_secret_is_in_no_name_and_survives_each(url):
    location = locate(url)
    assert "s3cr3t" not in repr(location) and "hunter2" not in repr(location)
    for spelling in (location.url, location.path, Path(location.url), anchored(os.fsdecode(url))):
        assert (locate(spelling).url, locate(spelling).secret) == (location.url, location.secret)


def test_a_label_keeps_the_name_and_tells_queries_apart():
    location = locate(SIGNED)
    assert location.url.endswith(":https://example.org/a/b.pt")
    assert location.parent.child("c").secret == location.secret == ("me:hunter2", "sig=s3cr3t//x")
    assert location.url == locate(SIGNED).url != locate(SIGNED + "y").url


def test_labels_are_forgotten_in_time_but_an_open_file_keeps_its_own(server, monkeypatch):
    monkeypatch.setattr(web_addresses, "_MOST_REMEMBERED", 20)
    monkeypatch.setattr(web_addresses, "_secrets", OrderedDict())
    with fs.files.open_file(locate(server.put("a?first", bytes(2**20))), "rb") as file:
        for number in range(100):
            locate(f"http://h/a?{number}")
        assert len(web_addresses._secrets) <= 20
        assert file.read() == bytes(2**20)
    with pytest.raises(OSError, match="use the whole address") as caught:
        fs.lookup.stat(locate(file.name))
    assert caught.value.errno == errno.EINVAL


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("a b/é%20%2F100%", "/a%20b/%C3%A9%20%2F100%25"),
        ("a?x=%2f+b/../c=&y=[ ]#part", "/a?x=%2f+b/../c=&y=[%20]"),
        ("?id=3", "/?id=3"),
        ("a/?id=3", "/a/?id=3"),
        ("a/?", "/a/"),
        ("a\r\nb", "/a%0D%0Ab"),
    ],
)
def test_what_is_sent(server, written, sent):
    fs.lookup.exists(locate(f"{server.url}/{written}"))
    assert [request.target for request in server.requests] == [sent]


@pytest.mark.parametrize("url", ["http://127.0.0.1:port/a", "http://a b/c", "http:///a", "http://[::1/a"])
def test_a_bad_host_is_named(url):
    with pytest.raises(OSError, match="no valid host name and port"):
        fs.lookup.stat(locate(url))


@pytest.mark.parametrize("mark", "/?#")
def test_a_password_that_is_not_escaped_is_neither_shown_nor_sent(server, mark):
    with pytest.raises(OSError, match="in a password, write") as caught:
        fs.lookup.stat(locate(server.put("a", b"").replace("//", f"//me:s3cr3t{mark}s3cr3t@")))
    assert "s3cr3t" not in str(caught.value) and not server.requests
    assert locate("http://h:80/pkg@1/a").bucket == "h:80"
