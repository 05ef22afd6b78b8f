"""Every method of the stand-in for petrel_client. The bucket holds data/lines.txt and data/inner/deep."""

import hashlib
import io
import os
import pathlib
import pickle

import pytest
from petrel_client.client import Client
from petrel_client.common import exception
from petrel_client.common.config import Config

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


def check_get_with_info():
    lines = ROOT + "/data/lines.txt"
    content, info = client.get_with_info(lines, enable_etag=True)
    assert (content, info) == (b"one\ntwo\n", {"etag": hashlib.md5(content).hexdigest()})
    assert client.get_with_info(lines) == (client.get_and_update(lines), {}) and client.size(lines) == 8
    assert client.get_with_info(ROOT + "/absent", enable_etag=True) == (None, None)
    assert (client.get(lines, range="1-2"), client.get(lines, range="4-")) == (b"ne", b"two\n")
    for bad in ("8-", "2-1", "all"):
        with pytest.raises(exception.RangeError):
            client.get(lines, range=bad)


def check_get_file_iterator():
    def sizes(name):
        return {f"s3://{path}": entry["Size"] for path, entry in client.get_file_iterator(ROOT + name)}

    assert sizes("") == sizes("/data") == {ROOT + "/data/inner/deep": 0, ROOT + "/data/lines.txt": 8}
    assert sizes("/data/lines.txt") == sizes("/data/li") == {ROOT + "/data/lines.txt": 8}
    assert sizes("/absent") == sizes("/data/li/") == {}


def check_errors():
    with pytest.raises(exception.NoSuchKeyError):
        client.size(ROOT + "/absent")
    with pytest.raises(exception.NoSuchBucketError):
        client.put("s3://no-such-bucket/key", b"")
    with pytest.raises(exception.InvalidBucketUriError):
        client.create_bucket(ROOT + "/data")
    with pytest.raises(IsADirectoryError):
        client.delete(ROOT + "/data")
    with pytest.raises(ValueError, match="'bucket/key' is not a location"):
        client.put("bucket/key", b"")


def make_a_bucket_and_put_with_info():
    client.create_bucket(new := ROOT + "-new")
    md5 = hashlib.md5(b"abc").hexdigest()
    assert client.put_with_info(new + "/bytes", b"abc") == (3, {})
    for name, content in {"bytes": b"abc", "stream": io.BytesIO(b"abc")}.items():
        size, info = client.put_with_info(f"{new}/{name}", content, enable_md5=True, enable_etag=True)
        assert (size, info) == (3, {"md5": md5, "etag": md5})


def read_the_configuration():
    conf = Config("~/petreloss.conf")
    assert [name for name, _ in conf.items()] == ["lab", "down"] and conf.default()["default_cluster"] == "lab"
    assert conf["lab"]["endpoint_url"] == "http://127.0.0.1:9" and conf["lab"]["secret_key"] not in repr(conf["lab"])
    assert conf["down"].get_int("get_retry_max") == 0 and conf["down"].get_boolean("enable_mc", False) is False
    assert conf.get("absent", None) is None
    with pytest.raises(exception.ConfigKeyNotFoundError):
        conf["lab"].get("absent")
    with pytest.raises(exception.ConfigFileNotFoundError):
        Config("absent.conf")


def put_ask_and_delete():
    assert client.put(ROOT + "/bytes", b"abc") == 3 and client.put(ROOT + "/text", "é") == 2
    assert client.put(ROOT + "/empty", b"") == 0
    assert client.put(ROOT + "/large", io.BytesIO(b"12345" * 4_000_000)) == 20_000_000
    client.put(ROOT + "/copy", client.get(ROOT + "/large", enable_stream=True))

    assert client.contains(ROOT + "/bytes") and client.isdir(ROOT + "/data") and client.isdir(ROOT + "/data/")
    assert not (client.contains(ROOT + "/data") or client.isdir(ROOT + "/bytes") or client.isdir(ROOT + "/dat"))
    client.delete(ROOT + "/large")
    client.delete(ROOT + "/large")
