"""A run with logs, rotation and a resume gives on other stores what it gives on a disk."""

from pathlib import Path

import pytest

from tests.rigs import quirks
from tests.rigs.runner import messages
from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY
from tests.rigs.stores import NO_CONDITIONS, STORES, Store

pytestmark = [pytest.mark.slow, pytest.mark.warm("torch")]

TRAIN = Path(__file__).with_name("programs") / "train.py"
EVERY_QUIRK = {"obs": (*STORES["obs"].quirks, quirks.folders_answer), "oss": STORES["oss"].quirks}


@pytest.mark.parametrize("scheme", EVERY_QUIRK)
def test_a_run_is_resumed(on, run, scheme):
    bucket = on(Store((quirks.virtual_hosts, *EVERY_QUIRK[scheme])))
    section = f"[{scheme}]\nhost_base = http://store.test\naccess_key = {ACCESS_KEY}\nsecret_key = {SECRET_KEY}\n"
    (run.home / "petreloss.conf").write_text(section)
    env = {"http_proxy": run.env["AWS_ENDPOINT_URL"], "AUTOPATCH_STRICT": 1}

    for epochs in (2, 5):
        expected = run(TRAIN, disk := run.folder / "disk", epochs)
        done = run(TRAIN, f"{scheme}://{bucket.name}/me/run", epochs, features="petrel", env=env)
        assert done.stdout == expected.stdout
        assert [NO_CONDITIONS in line for line in messages(done)] == [True]

    on_disk = {str(path.relative_to(disk)): path.read_bytes() for path in disk.rglob("*") if path.is_file()}
    assert bucket.files("me/run/") == sorted(on_disk)
    assert all(bucket.get("me/run/" + name) == on_disk[name] for name in on_disk if not name.endswith(".pt"))
    assert on_disk.keys() >= {"train.log.2", "epoch-4/model.pt"} and "epoch-3/model.pt" not in on_disk
