import functools
import re
import ssl
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf
from tests.rigs.proxy import s3_error
from tests.rigs.s3_server import SECRET_KEY, find_minio

METHODS = Program(__file__, "programs/petrel_sdk.py")

warm = pytest.mark.warm("pytest")


@pytest.fixture
def data(bucket):
    bucket.put("data/lines.txt", b"one\ntwo\n")
    bucket.put("data/inner/deep", b"")


@warm
@pytest.mark.parametrize("case", METHODS.checks, ids=str)
def test_methods_that_change_nothing(petrel, bucket, data, case):
    petrel(case)
    assert bucket.files() == ["data/inner/deep", "data/lines.txt"]


@warm
def test_methods_that_write(petrel, bucket, data):
    petrel(METHODS.put_ask_and_delete)
    assert bucket.files() == ["bytes", "copy", "data/inner/deep", "data/lines.txt", "empty", "text"]
    assert (bucket.get("bytes"), bucket.get("text")) == (b"abc", "é".encode())
    assert bucket.get("copy") == b"12345" * 4_000_000


@warm
def test_a_bucket_is_made_and_a_put_tells_its_checksums(petrel, bucket):
    petrel(METHODS.make_a_bucket_and_put_with_info)
    assert bucket.client.get_object(Bucket=f"{bucket.name}-new", Key="stream")["Body"].read() == b"abc"


@warm
def test_the_configuration_can_be_read(petrel, run):
    write_conf(run.home / "petreloss.conf", "http://127.0.0.1:9")
    petrel(METHODS.read_the_configuration)


@warm
def test_a_refusal_is_none_with_a_warning_and_an_outage_raises(petrel, run, bucket, proxy):
    write_conf(run.home / "petreloss.conf", proxy.endpoint)
    bucket.put("a", b"")
    proxy.spoil("get head", s3_error(403, "AccessDenied"), times=None)
    done = petrel("""
        import pytest
        from petrel_client.client import Client
        from petrel_client.common.exception import AccessDeniedError

        assert Client().get(ROOT + "/a") is None and Client().get(ROOT + "/b") is None
        with pytest.raises(PermissionError) as refusal:
            Client().contains(ROOT + "/a")
        assert isinstance(refusal.value, AccessDeniedError)
        with pytest.raises(ConnectionRefusedError):
            Client().get(f"down:{ROOT}/a")
    """)
    assert done.stderr.count("get returns None") == 1 and "403 AccessDenied" in done.stderr


@warm
@pytest.mark.parametrize("content", ["b'precious'", "io.BytesIO(b'precious')"])
def test_a_failed_put_is_kept_on_the_node(content, petrel, bucket, proxy):
    bucket.put("key", b"previous")
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    code = f"import io; from petrel_client.client import Client; Client().put(ROOT + '/key', {content})"
    failed = petrel(code, check=False)
    assert Path(re.search(r"kept in (\S+/data)", failed.stderr)[1]).read_bytes() == b"precious"
    assert failed.returncode == 1 and bucket.get("key") == b"previous"


@warm
def test_conf_path_applies_to_its_own_client_only(petrel, run, bucket):
    write_conf(run.home / "petreloss.conf", "http://127.0.0.1:9")
    write_conf(run.cwd / "own.conf", bucket.endpoint)
    petrel("""
        import pytest
        from petrel_client.client import Client

        own = Client(conf_path="own.conf")
        os.chdir("/")
        own.put(ROOT + "/key", b"own")
        assert own.get(f"lab:{ROOT}/key") == b"own" and list(own.list(ROOT)) == ["key"]
        assert Client().generate_presigned_url(ROOT + "/key").startswith("http://127.0.0.1:9/")
        with pytest.raises(OSError, match=f"own.conf: unknown cluster 'lib'.*'lib:{ROOT}/key'"):
            own.get(f"lib:{ROOT}/key")
        with pytest.raises(OSError, match="cannot read /absent.conf: No such file"):
            Client("absent.conf")
    """)
    assert bucket.get("key") == b"own"


@warm
def test_presigned_urls_work_without_credentials(petrel, run, bucket):
    key = "a folder/é+%&=~.txt"
    code = """
        import pytest
        from petrel_client.client import Client

        sign, uri = Client().generate_presigned_url, f"{ROOT}/{sys.argv[1]}"
        print(sign(uri, client_method="put_object", expires_in=600), sign(uri))
        for bad in ({"client_method": "list_objects"}, {"expires_in": 0}, {"expires_in": 10**6}):
            with pytest.raises(ValueError):
                sign(uri, **bad)
    """
    put, get = petrel(code, key).stdout.split()
    assert "X-Amz-Expires=600&" in put and SECRET_KEY not in put + get
    trust = ssl.create_default_context(cafile=run.env.get("AWS_CA_BUNDLE"))
    fetch = functools.partial(urllib.request.urlopen, context=trust)
    fetch(urllib.request.Request(put, b"signed", {"Content-Type": "text/plain"}, method="PUT")).close()
    with fetch(get) as answer:
        assert answer.read() == bucket.get(key) == b"signed"
    if find_minio():  # moto checks no signatures
        with pytest.raises(urllib.error.HTTPError, match="403"):
            fetch(put)


def test_it_exists_only_while_the_feature_is_on(run):
    code = """
        import autopatch, pytest, sys

        for _ in range(2):
            with pytest.raises(ModuleNotFoundError, match="petrel_client"):
                import petrel_client.common.config
            with autopatch.enabled("petrel"):
                import petrel_client.common.config
                from petrel_client import client
                assert client.Client.__module__ == "petrel_client.client"
    """
    run(code)
    loaded = run("import sys; print(*sys.modules)", features="petrel").stdout.split()
    assert not {"botocore", "petrel_client", "autopatch.storage.stores.s3.config"} & set(loaded)


def test_the_real_sdk_is_left_alone(run):
    package = run.folder / "site/petrel_client"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "client.py").write_text("Client = 'real'")
    code = """
        import autopatch, sys
        sys.path.append(sys.argv[1])
        from petrel_client.client import Client
        autopatch.disable()
        print(Client, "petrel_client.client" in sys.modules)
    """
    assert run(code, package.parent, features="petrel").stdout == "real True\n"
