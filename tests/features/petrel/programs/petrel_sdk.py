"""Every method of the stand-in for petrel_client. The bucket holds data/lines.txt and data/inner/deep."""

import io
import os
import pathlib
import pickle

import pytest
from petrel_client.client import Client

ROOT = os.environ["ROOT"]
client = pickle.loads(pickle.dumps(Client("~/petreloss.conf", enable_mc=True)))


def check_get():
    assert client.get(ROOT + "/data/lines.txt") == client.Get(ROOT + "/data/lines.txt", no_cache=True) != None
    assert list(client.get(ROOT + "/data/lines.txt", enable_stream=True).iter_lines()) == [b"one", b"two"]
    assert client.get(ROOT + "/data/inner/deep") == b""
    assert client.get(__file__) == pathlib.Path(__file__).read_bytes()


def check_get_of_what_is_absent():
    for absent in (ROOT + "/absent", ROOT + "/data", "s3://no-such-bucket/key", "absent"):
        assert client.get(absent) is None and client.get(absent, enable_stream=True) is None


def check_list():
    assert sorted(client.list(ROOT + "/data")) == ["inner/", "lines.txt"]
    assert list(client.list(ROOT + "/absent/")) == []


def check_errors():
    with pytest.raises(IsADirectoryError):
        client.delete(ROOT + "/data")
    with pytest.raises(ValueError, match="'bucket/key' is not a location"):
        client.put("bucket/key", b"")


def put_ask_and_delete():
    assert client.put(ROOT + "/bytes", b"abc") == 3 and client.put(ROOT + "/text", "é") == 2
    assert client.put(ROOT + "/empty", b"") == 0
    assert client.put(ROOT + "/large", io.BytesIO(b"12345" * 4_000_000)) == 20_000_000
    client.put(ROOT + "/copy", client.get(ROOT + "/large", enable_stream=True))

    assert client.contains(ROOT + "/bytes") and client.isdir(ROOT + "/data") and client.isdir(ROOT + "/data/")
    assert not (client.contains(ROOT + "/data") or client.isdir(ROOT + "/bytes") or client.isdir(ROOT + "/dat"))
    client.delete(ROOT + "/large")
    client.delete(ROOT + "/large")
