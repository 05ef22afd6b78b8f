"""What a server can do is found out once, at no cost to plain reads and writes, and a lost guarantee is named."""

import os
import time

import pytest

from tests.rigs import quirks
from tests.rigs.proxy import after
from tests.rigs.runner import messages
from tests.rigs.stores import Store

pytestmark = pytest.mark.warm

START = "import os, shutil\nROOT = os.environ.get('ROOT')\n"
APPEND = "with open(ROOT + '/log', 'a') as log: log.write('x')\n"


@pytest.fixture
def petrel(run):
    return lambda code, **options: run(START + code, features="petrel", **options)


def kinds(bucket):
    found = [request.kind for request in bucket.proxy.requests]
    bucket.proxy.requests.clear()
    return found


def test_plain_reads_and_writes_try_nothing(on, petrel):
    bucket = on(Store(), watched=True)
    petrel("with open(ROOT + '/a', 'w') as file: file.write('x')")
    assert kinds(bucket) == ["list", "put"]
    petrel("open(ROOT + '/a').read()")
    assert kinds(bucket) == ["get"]
    petrel("os.makedirs(ROOT + '/run', exist_ok=True)")
    assert kinds(bucket) == ["list", "head", "put"] and bucket.proxy.trials == []


def test_conditions_are_tried_once_a_day_on_a_node(on, petrel, run):
    bucket = on(Store(), watched=True)
    petrel(APPEND * 2), petrel(APPEND)
    assert len({request.key for request in bucket.proxy.trials}) == 1
    (record,) = run.cache.glob("*/conditions/*")
    os.utime(record, (time.time() - 90_000,) * 2)
    petrel(APPEND)
    record.write_text("stan")
    petrel(APPEND)
    assert len({request.key for request in bucket.proxy.trials}) == 3
    assert bucket.keys() == ["log"] and bucket.get("log") == b"xxxxx"


@pytest.mark.parametrize("store", ["obs", "oss"])
def test_every_process_that_depends_on_a_condition_is_warned_once(on, petrel, store):
    on(store)
    petrel(APPEND)
    (warning,) = messages(petrel(APPEND * 2))
    assert "lose each other's appends" in warning and ("`mkdir`" in warning) == (store == "obs")
    assert petrel("os.makedirs(ROOT + '/a/b', exist_ok=True); open(ROOT + '/a/b/c', 'w').close()").stderr == ""


@pytest.mark.parametrize("store", ["oss", "cos", "gcs", "r2", "bare-etags"])
def test_a_stores_own_spelling_decides_who_creates_a_file(on, petrel, store):
    bucket = on(store, watched=True)
    bucket.proxy.spoil("put", after(lambda: bucket.put("lock", b"theirs")))
    done = petrel("open(ROOT + '/lock', 'x')", check=False)
    assert "FileExistsError" in done.stderr and messages(done) == [] and bucket.get("lock") == b"theirs"


@pytest.mark.parametrize("store", ["gcs", "r2", "bare-etags"])
def test_and_keeps_an_append_from_undoing_another(on, petrel, store):
    bucket = on(store, watched=True)
    bucket.put("log", b"old ")
    bucket.proxy.spoil("put", after(lambda: bucket.put("log", b"old theirs ")))
    assert petrel(APPEND).stderr == "" and bucket.get("log") == b"old theirs x"


@pytest.mark.parametrize("store", ["obs", "b2"])
def test_without_conditions_an_edit_still_notices_an_earlier_writer(on, petrel, store):
    bucket = on(store, watched=True)
    bucket.put("a", b"0000")
    bucket.proxy.spoil("head", after(lambda: bucket.put("a", b"theirs")))
    done = petrel("with open(ROOT + '/a', 'r+') as file: file.write('1')", check=False)
    assert "another writer has changed the object" in done.stderr and bucket.get("a") == b"theirs"


def test_without_conditions_a_lock_works_and_says_what_it_is_worth(on, petrel):
    pytest.importorskip("filelock")
    bucket = on("b2")
    code = """import filelock
with filelock.FileLock(ROOT + "/lock"):
    try:
        filelock.FileLock(ROOT + "/lock").acquire(timeout=0)
    except filelock.Timeout:
        print("taken")
"""
    done = petrel(code)
    assert done.stdout == "taken\n" and "both win a lock" in messages(done)[0] and bucket.keys() == []


def test_a_reader_finds_out_that_etags_must_be_bare(on, petrel):
    on("bare-etags").put("a", bytes(600_000))
    assert petrel("print(len(open(ROOT + '/a', 'rb').read()))").stdout == "600000\n"


def test_a_listing_that_never_gets_on_is_an_error(on, petrel):
    def forgets_the_marker(request, send):
        request.query.pop("marker", None)
        return send(request)

    bucket = on(Store((quirks.v1_listing, forgets_the_marker)))
    for name in "abc":
        bucket.put(name, b"")
    code = (
        "from autopatch.storage.stores import objects\nobjects.pages.__kwdefaults__['page_size'] = 2\nos.listdir(ROOT)"
    )
    assert "does not say where it goes on" in petrel(code, check=False).stderr


def test_a_server_that_wants_the_bucket_in_the_host_gets_it(on, petrel, run):
    bucket = on(Store((quirks.virtual_hosts,)))
    bucket.put("a", b"hello")
    read = "print(os.path.exists(ROOT + '/a'), open(ROOT + '/a').read())"
    by_name = {"http_proxy": run.env["AWS_ENDPOINT_URL"], "AWS_ENDPOINT_URL": "http://store.test"}
    assert petrel(read, env=by_name).stdout == "True hello\n"
    assert "AUTOPATCH_PETREL_OPTIONS=address_style=virtual" in petrel(read, check=False).stderr


def test_a_signed_url_has_the_region_that_was_learnt(on, petrel):
    bucket = on(Store(), watched=True)
    body = b"<Error><Code>AuthorizationHeaderMalformed</Code><Region>us-east-1</Region></Error>"
    bucket.proxy.spoil("list", lambda exchange: exchange.answer(400, {}, body))
    code = (
        "from petrel_client.client import Client\nos.listdir(ROOT)\nprint(Client().generate_presigned_url(ROOT + '/a'))"
    )
    assert "%2Fus-east-1%2Fs3%2F" in petrel(code, env={"AWS_DEFAULT_REGION": "eu-west-1"}).stdout


def test_a_directory_bucket_is_where_botocore_would_look(petrel):
    """Nothing is sent."""
    code = """from botocore.config import Config
from botocore.session import Session
from petrel_client.client import Client
client = Session().create_client("s3", config=Config(s3={"disable_s3_express_session_auth": True}))
url = Client().generate_presigned_url("s3://data--usw2-az1--x-s3/a")
print(url.partition("?")[0], "us-west-2%2Fs3express%2F" in url)
def show(request, **_):
    print(request.url, b"us-west-2/s3express/" in request.headers["Authorization"])
    raise SystemExit
client.meta.events.register("before-send", show)
client.head_object(Bucket="data--usw2-az1--x-s3", Key="a")
"""
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_DEFAULT_REGION": "us-west-2"}
    nowhere = {"AWS_ENDPOINT_URL": None, "https_proxy": "http://127.0.0.1:9"}
    ours, theirs = petrel(code, env=keys | nowhere).stdout.splitlines()
    assert ours == theirs and ours.endswith("amazonaws.com/a True")
