"""What an object is besides its bytes: content type, metadata, storage class and encryption."""

from datetime import datetime, timezone

import pytest

from tests.rigs.proxy import s3_error
from tests.rigs.s3_server import KMS_KEY
from tests.rigs.stores import Store

pytestmark = pytest.mark.warm

START = "import os, shutil, sqlite3, autopatch\nROOT = os.environ['ROOT']\nA = ROOT + '/old/a'\n"
PLACED = {
    "StorageClass": "REDUCED_REDUNDANCY",
    "ServerSideEncryption": "aws:kms",
    "SSEKMSKeyId": f"arn:aws:kms:{KMS_KEY}",
}
DESCRIBED = {
    "ContentType": "text/x-mine",
    "CacheControl": "no-store",
    "Expires": datetime(2099, 1, 1, tzinfo=timezone.utc),
}
OPTIONS = f"storage_class=REDUCED_REDUNDANCY,kms_key_id={KMS_KEY}"
EDIT = "with open(A, 'r+b') as file: file.write(b'x')"
CHANGES = {
    "append": ("with open(A, 'ab') as file: file.write(b'x')", "old/a"),
    "r+": (EDIT, "old/a"),
    "truncate": ("os.truncate(A, 1)", "old/a"),
    "utime": ("os.utime(A, (5, 5))", "old/a"),
    "native edit": (
        "from autopatch.storage.fs.staging import editable\nwith editable(A) as path: open(path, 'a').write('x')",
        "old/a",
    ),
    "database": ("db = sqlite3.connect(A); db.execute('create table t (a)'); db.commit(); db.close()", "old/a"),
    "rename": ("os.rename(A, ROOT + '/b')", "b"),
    "rename of its folder": ("os.rename(ROOT + '/old', ROOT + '/new')", "new/a"),
}


def put(bucket, size=0, **fields):
    bucket.client.put_object(Bucket=bucket.name, Key="old/a", Body=bytes(size), Metadata={"owner": "me"}, **fields)


def fields_of(bucket, key):
    found = bucket.client.head_object(Bucket=bucket.name, Key=key)
    return {name: found[name] for name in PLACED | DESCRIBED if name in found}, found["Metadata"].get("owner")


@pytest.mark.parametrize(
    ("change", "size"), [*((each, 0) for each in CHANGES), ("append", 9_000_000), ("r+", 9_000_000)]
)
def test_a_change_keeps_them(on, run, change, size):
    put(bucket := on(Store(options="server_side_encryption=AES256")), size, **PLACED, **DESCRIBED)
    code, key = CHANGES[change]
    before = bucket.client.head_object(Bucket=bucket.name, Key="old/a")["Metadata"]
    run(START + code, features="petrel")
    assert bucket.files() == [key] and fields_of(bucket, key) == (PLACED | DESCRIBED, "me")
    assert "folder" in change or bucket.client.head_object(Bucket=bucket.name, Key=key)["Metadata"] != before


def test_so_does_an_edit_that_is_recovered(on, run):
    put(bucket := on(Store(), watched=True), **PLACED, **DESCRIBED)
    bucket.proxy.spoil("put", s3_error(403, "AccessDenied"))
    run(START + EDIT, features="petrel", check=False)
    run(["-m", "autopatch", "recover"])
    assert bucket.get("old/a") == b"x" and fields_of(bucket, "old/a") == (PLACED | DESCRIBED, "me")


def test_the_settings_hold_for_new_files_and_not_for_markers(on, run):
    put(bucket := on(Store(options=OPTIONS)), **DESCRIBED)
    code = """
os.mkdir(ROOT + "/new")
for name, size in (("small", 1), ("large", 9_000_000)):
    with open(f"{ROOT}/new/{name}", "wb") as file:
        file.write(bytes(size))
shutil.copy(A, ROOT + "/new/copy")
open(A, "a").write("x")
"""
    run(START + code, features="petrel")
    for key in ("new/small", "new/large", "new/copy"):
        assert fields_of(bucket, key)[0].items() >= PLACED.items()
    assert "StorageClass" not in fields_of(bucket, "new/")[0] | fields_of(bucket, "old/a")[0]


def test_a_copy_is_placed_as_any_new_file(on, run):
    put(bucket := on(Store()), **PLACED, **DESCRIBED)
    run(START + "shutil.copy(A, ROOT + '/b')", features="petrel")
    assert fields_of(bucket, "b") == (DESCRIBED, "me")


def test_a_header_may_hold_any_letter(on, run):
    put(bucket := on(Store()), ContentDisposition='attachment; filename="é à.txt"')
    run(START + CHANGES["append"][0], features="petrel")
    found = bucket.client.head_object(Bucket=bucket.name, Key="old/a")
    assert (found["ContentLength"], found["ContentDisposition"].encode("latin-1").decode()[-9:]) == (1, '"é à.txt"')


def test_recover_does_not_send_in_the_clear_what_was_to_be_encrypted(on, run):
    bucket = on(Store(options=OPTIONS), watched=True)
    bucket.proxy.spoil("put", s3_error(403, "AccessDenied"))
    run(START + "with open(A, 'w') as file: file.write('secret')", features="petrel", check=False)
    refused = run(["-m", "autopatch", "recover"], env={"AUTOPATCH_PETREL_OPTIONS": None}, check=False)
    assert "server_side_encryption" in refused.stdout and bucket.keys() == []
    run(["-m", "autopatch", "recover"])
    assert fields_of(bucket, "old/a")[0].items() >= PLACED.items()
