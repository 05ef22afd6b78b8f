"""h5py, PyTables, lmdb and faiss. tests/features/petrel/test_sqlite.py has more on what databases share."""

import os
import re

import pytest

from tests.rigs.cases import Program
from tests.rigs.proxy import after
from tests.rigs.runner import messages

STORES = Program(__file__, "programs/stores.py")
KEYS = {"h5py": "a.h5", "tables": "a.h5", "lmdb": "db/data.mdb"}


@pytest.mark.parametrize("case", [STORES.use_h5py, STORES.use_pandas, STORES.use_lmdb, STORES.use_faiss], ids=str)
def test_as_on_a_disk(compare, case):
    compare(case)


@pytest.mark.parametrize("case", [STORES.follow_external_links, STORES.hand_over_dropped_files], ids=str)
def test_hdf5_as_on_a_disk(compare, case):
    compare(case)


@pytest.mark.parametrize(
    ("library", "ending"), [*((library, ending) for library in KEYS for ending in ("exit", "child")), ("lmdb", "kill")]
)
def test_what_is_never_closed_arrives_and_reading_it_uploads_nothing(petrel, run, bucket, proxy, library, ending):
    assert not messages(petrel(STORES.write, library, ending))
    assert len(bucket.get(KEYS[library])) < 2**16
    proxy.requests.clear()
    assert petrel(STORES.read, library).stdout == "1\n"
    assert not proxy.of_kind("put start")
    assert not list(run.cache.glob("*/spool/*"))


def test_the_last_reference_uploads(petrel):
    petrel(STORES.drop_and_die, check=False)
    assert [petrel(STORES.read, library).stdout for library in ("h5py", "lmdb")] == ["1\n", "1\n"]


def test_an_hdf5_file_of_a_killed_child_is_held_back(petrel, bucket):
    assert "the data stays in" in petrel(STORES.write, "h5py", "kill").stderr
    assert bucket.files() == []


@pytest.mark.parametrize("library", KEYS)
def test_another_writer_s_change_is_not_overwritten(petrel, bucket, proxy, library):
    petrel(STORES.write, library, "exit")
    proxy.spoil("put", after(lambda: bucket.put(KEYS[library], b"theirs")))
    kept = re.match(r"ESTALE .* kept in (\S+),", petrel(STORES.change, library).stdout)
    assert os.path.getsize(kept[1]) > 0
    assert bucket.get(KEYS[library]) == b"theirs"


def test_a_failed_write_leaves_the_object_alone(petrel, bucket):
    petrel(STORES.write, "h5py", "exit")
    before = bucket.get("a.h5")
    assert petrel(STORES.fill_the_disk, check=False).returncode
    assert bucket.get("a.h5") == before


def test_threads_share_one_copy(petrel):
    assert petrel(STORES.write_in_threads, timeout=60).stdout == "12\n"


def test_hdf5_is_read_in_ranges_also_by_forks(petrel, proxy):
    petrel(STORES.write_rows)
    petrel(STORES.read_a_row)
    assert proxy.bytes_fetched() <= 2**20
    assert petrel(STORES.read_rows_in_forks, warm=False).stderr == ""


def test_a_virtual_dataset_does_not_give_wrong_values(petrel):
    assert "/virtual draws on other files" in petrel(STORES.read_a_virtual_dataset, check=False).stderr
