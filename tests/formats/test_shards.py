"""webdataset and litdata."""

import pytest

from tests.rigs import offline
from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf
from tests.rigs.proxy import s3_error
from tests.rigs.runner import messages
from tests.rigs.vendors import variables

SHARDS = Program(__file__, "programs/shards.py")
SPELLINGS = Program(__file__, "programs/spellings_of_shards.py")


def test_webdataset_as_on_a_disk(compare):
    compare(SHARDS.use_webdataset)


def test_image_folder_is_read_ahead(compare):
    compare(SHARDS.read_image_folder)


@pytest.mark.parametrize("chooser", ["webdataset", "own"])
def test_shuffled_shards_are_read_ahead_and_the_programs_stage_runs_in_its_turn(petrel, run, proxy, chooser):
    result = petrel(SHARDS.read_shuffled_shards, chooser)
    assert result.stdout == run(SHARDS.read_shuffled_shards, chooser, env={"ROOT": run.cwd}).stdout
    assert int(result.stderr) <= 2 and len({request.key for request in proxy.of_kind("get")}) == 12


@pytest.mark.parametrize("kind", ["dataset", "pipeline", "resampled"])
def test_a_handler_cannot_skip_every_shard(petrel, kind):
    result = petrel(SHARDS.read_carelessly, "{00..02}.tar", kind, check=False)
    assert result.returncode == 1
    assert "no other shard was found either" in result.stderr


def test_a_handler_may_skip_one_shard_but_not_an_outage(petrel, proxy):
    petrel(SHARDS.write_shards)
    result = petrel(SHARDS.read_carelessly, "{00..03}.tar", "pipeline")
    assert (result.stdout, ["03.tar" in line for line in messages(result)]) == ("6\n", [True])
    proxy.spoil("get head", s3_error(403, "AccessDenied"), skip=1, times=None)
    assert "PermissionError" in petrel(SHARDS.read_carelessly, "{00..02}.tar", "dataset", check=False).stderr


def test_a_shard_streams_and_a_failure_in_its_middle_is_raised(petrel, proxy):
    petrel(SHARDS.write_without_closing)
    assert petrel(SHARDS.read_first_sample).stdout == "0\n"
    assert proxy.bytes_fetched() <= 2 * 2**20
    assert petrel(SHARDS.read_carelessly, "large.tar", "pipeline").stdout == "64\n"
    petrel(SHARDS.write_without_closing)
    proxy.spoil("get", s3_error(403, "AccessDenied"), skip=3, times=None)
    assert "PermissionError" in petrel(SHARDS.read_carelessly, "large.tar", "pipeline", check=False).stderr


def test_litdata_and_webdataset_take_every_spelling_and_our_configuration(petrel, run, bucket, tmp_path):
    if not offline.is_possible():  # litdata knows its vendor's address
        pytest.skip("needs user namespaces")
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    env = {
        **variables(bucket.endpoint),
        "AWS_SECRET_ACCESS_KEY": "wrong",
        "AUTOPATCH_PETREL_MAP": f"./data={bucket.url}/mapped",
        "LITDATA_DISABLE_VERSION_CHECK": 1,
        "TMPDIR": tmp_path,
    }
    with offline.namespace(tmp_path / "python", int(bucket.endpoint.rpartition(":")[2])) as python:
        result = petrel(SPELLINGS.use_every_spelling, tmp_path / "disk", env=env, python=python)
    on_disk = sorted(path.name for path in (tmp_path / "disk/set").iterdir())
    assert [bucket.files(f"{folder}/set/") for folder in ("plain", "cluster", "mapped", "gs")] == [on_disk] * 4
    assert not messages(result)
    assert not list(run.cwd.iterdir())
