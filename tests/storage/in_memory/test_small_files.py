"""The cache of small files, the TTL, and what is admitted to a full cache."""

import errno
import os
import random
import shutil
import time

import pytest

from autopatch.base import settings, workspace
from autopatch.storage import processes
from autopatch.storage.cache import eviction, records
from autopatch.storage.fs import copying, lookup, renaming, tree
from autopatch.storage.fs.files import open_file
from autopatch.storage.fs.staging import readable

SIZES = [0, 1000, 1_000_000, 3_000_000]


@pytest.fixture
def ttl(monkeypatch):
    monkeypatch.setenv("AUTOPATCH_CACHE_TTL", "1h")


@pytest.fixture
def read(at):
    def read(key, length=-1):
        with open_file(at(key), "rb") as file:
            return file.read(length)

    return read


def write(location, content, mode="wb"):
    with open_file(location, mode) as file:
        file.write(content)


def record_files():
    return [entry for shard in os.scandir(workspace.folder("records")) if shard.is_dir() for entry in os.scandir(shard)]


@pytest.mark.parametrize("size", SIZES)
def test_a_second_read_is_confirmed_without_the_body(store, put, read, size):
    put("a", content := random.randbytes(size))
    assert read("a") == content
    store.calls.clear()
    assert (read("a"), store.calls) == (content, ["head"])
    put("a", content[::-1])
    assert read("a") == content[::-1]
    del store.objects["a"]
    with pytest.raises(FileNotFoundError):
        read("a")


def test_a_gateway_that_keeps_the_etag_is_not_believed(store, put, read):
    put("a", b"old")
    read("a")
    store.objects["a"] = b"new", store.objects["a"][1]._replace(uploaded_ns=1)
    assert read("a") == b"new"


@pytest.mark.parametrize("size", SIZES)
def test_within_the_ttl_there_is_no_request(store, at, put, read, ttl, size):
    put("a.bin", content := random.randbytes(size))
    read("a.bin")
    store.calls.clear()
    with readable("s3://bkt/a.bin") as path, open(path, "rb") as copy, open_file(at("a.bin"), "rb") as file:
        assert path.endswith(".bin") and copy.read() == os.read(file.fileno(), size + 1) == read("a.bin") == content
    assert lookup.check(lookup.is_file, at("a.bin")) and not lookup.check(lookup.is_folder, at("a.bin"))
    assert store.calls == []


@pytest.mark.parametrize("later", [3601, -10], ids=["expired", "clock set back"])
def test_past_the_ttl_the_server_is_asked_and_it_starts_again(store, put, read, ttl, monkeypatch, later):
    put("a")
    read("a")
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now + later * 10**9)
    store.calls.clear()
    assert (read("a"), read("a"), store.calls) == (b"x", b"x", ["head"])


CHANGES = {
    "write": (lambda at: write(at("d/a"), b"new"), b"new"),
    "append": (lambda at: write(at("d/a"), b"+", "ab"), b"old+"),
    "edit": (lambda at: write(at("d/a"), b"O", "r+b"), b"Old"),
    "copy": (lambda at: copying.copy_file("s3://bkt/b", at("d/a")), b"other"),
    "rename onto": (lambda at: renaming.rename("s3://bkt/b", "s3://bkt/d/a"), b"other"),
    "rename away": (lambda at: renaming.rename("s3://bkt/d/a", "s3://bkt/c"), None),
    "rename its folder": (lambda at: renaming.rename("s3://bkt/d", "s3://bkt/e"), None),
    "remove": (lambda at: tree.remove_file(at("d/a")), None),
    "rmtree": (lambda at: tree.remove_tree(at("d")), None),
}


@pytest.mark.parametrize("name", CHANGES)
def test_this_nodes_own_changes_are_seen_within_the_ttl(at, put, read, ttl, name):
    change, expected = CHANGES[name]
    put("d/a", b"old"), put("b", b"other")
    read("d/a")
    change(at)
    assert (read("d/a") if lookup.check(lookup.exists, at("d/a")) else None) == expected


def test_a_write_that_lands_during_a_read_is_seen(store, at, put, read, ttl, monkeypatch):
    put("a", b"old")
    get = store.get

    def answer_late(*arguments):
        answer = get(*arguments)
        monkeypatch.setattr(store, "get", get)
        write(at("a"), b"new")
        return answer

    monkeypatch.setattr(store, "get", answer_late)
    assert (read("a"), read("a")) == (b"old", b"new")


@pytest.mark.parametrize("folder", ["changes", "records", ".."])
def test_a_deleted_cache_hides_no_write(at, put, read, ttl, folder):
    put("a", b"old")
    read("a")
    shutil.rmtree(os.path.normpath(os.path.join(workspace.folder("records"), "..", folder)))
    write(at("a"), b"new")
    assert read("a") == b"new"


def test_edits_and_moves_never_start_from_a_stale_copy(store, at, put, read, ttl, tmp_path):
    for key in "ab":
        put(key, b"old")
        read(key)
        put(key, b"new")
    assert read("a") == b"old"
    write(at("a"), b"N", "r+b")
    renaming.rename("s3://bkt/b", str(tmp_path / "b"))
    assert (store.contents()["a"], (tmp_path / "b").read_bytes()) == (b"New", b"new")


def test_a_partly_cached_file_that_was_replaced_is_never_mixed(put, read, ttl):
    put("a", bytes(3_000_000))
    read("a", 10)
    put("a", new := b"n" * 3_000_000)
    with pytest.raises(OSError) as raised:
        read("a")
    assert raised.value.errno == errno.ESTALE and read("a") == new


@pytest.mark.parametrize("length", [0, 10, 40, 500])
def test_a_record_that_a_kill_cut_short_is_fetched_again(store, put, read, ttl, length):
    put("a", content := random.randbytes(1000))
    read("a")
    os.truncate(record_files()[0].path, length)
    store.calls.clear()
    assert (read("a"), read("a"), store.calls) == (content, content, ["get"])


def test_native_code_leaves_one_file_for_each_image(put, tmp_path):
    for number in range(5):
        put(f"{number}.jpg", bytes(400_000))
        with readable(f"s3://bkt/{number}.jpg"):
            pass
    assert len([path for path in tmp_path.rglob("*") if path.is_file() and path.name != "table"]) == 5


def epoch(store, read, keys):
    """The share that the cache has served."""
    store.calls.clear()
    for key in random.sample(keys, len(keys)):
        read(key)
    return 1 - store.calls.count("get") / len(keys)


def data_set(put, name, count, size=7000):
    keys = [f"{name}/{number}" for number in range(count)]
    for key in keys:
        put(key, bytes(size))
    return keys


def test_a_data_set_of_twice_the_cache_gains_half(store, put, read, monkeypatch):
    monkeypatch.setenv("AUTOPATCH_CACHE_SIZE", str(200 * 8192))
    keys = data_set(put, "train", 400)
    assert [round(epoch(store, read, keys), 1) for _ in range(3)] == [0, 0.5, 0.5]
    monkeypatch.setattr(processes, "job_started", lambda now=time.time(): now)  # noqa: B008
    assert epoch(store, read, keys) > 0.45
    assert sum(entry.stat().st_size for entry in record_files()) <= 200 * 8192


def test_large_files_that_are_streamed_gain_too(store, put, read, monkeypatch):
    monkeypatch.setenv("AUTOPATCH_CACHE_SIZE", "16MB")
    keys = data_set(put, "shards", 8, 3_000_000)
    for _ in range(2):
        store.calls.clear()
        assert all(len(read(key)) == 3_000_000 for key in keys)
    assert store.calls.count("read") == 4 * 2  # of four files, in two pieces


def test_a_new_data_set_takes_the_place_of_an_earlier_jobs(store, put, read, monkeypatch):
    monkeypatch.setenv("AUTOPATCH_CACHE_SIZE", str(200 * 8192))
    old, new = data_set(put, "old", 200), data_set(put, "new", 150)
    for key in old + old[:1]:
        read(key)
    for entry in record_files():
        os.utime(entry.path, (processes.job_started() - 5,) * 2)
    epoch(store, read, new)
    assert epoch(store, read, new) > 0.75


def test_a_checkpoint_pushes_small_files_out(put, read, monkeypatch):
    monkeypatch.setenv("AUTOPATCH_CACHE_SIZE", "4MB")
    for key in data_set(put, "train", 30, 100_000):
        read(key)
    put("model", bytes(3_000_000))
    with readable("s3://bkt/model"):
        assert 3_000_000 < eviction.count_and_size()[1] <= 4_000_000


def test_an_eviction_looks_at_few_files_however_many_there_are(put, read, monkeypatch):
    for key in data_set(put, "train", 3000, 1):
        read(key)
    looked_at, files_in = [], records._files_in
    monkeypatch.setattr(records, "_files_in", lambda shard: (looked_at.extend(found := files_in(shard)), found)[1])
    assert records.sweep(10 * 4096, time.time() + 1) == 10 * 4096 and len(looked_at) < 60
    assert records.sweep(10 * 4096, 0) == 0 and len(looked_at) < 400
    assert records.total_size() == 4096 * len(record_files())


TIMES = {"": 0, "0": 0, "off": 0, "90": 90, "30s": 30, "10m": 600, "1H": 3600, " '1.5 hours'\r": 5400}
TIMES |= {"1h30m": 5400, "1h 30min": 5400, "2d": 172800, "1w": 604800, "500ms": 0.5}


@pytest.mark.parametrize("text", TIMES)
def test_times_as_people_type_them(monkeypatch, text):
    monkeypatch.setenv("AUTOPATCH_CACHE_TTL", text)
    assert workspace.chosen_ttl() == TIMES[text]


@pytest.mark.parametrize("text", ["soon", "-1h", "1y", "h", "1h30", "1:30", "1,5h", "true", "1e3"])
def test_what_is_no_time_is_named(monkeypatch, text):
    monkeypatch.setenv("AUTOPATCH_CACHE_TTL", text)
    with pytest.raises(settings.SettingError, match=r"AUTOPATCH_CACHE_TTL=.*30s, 10m"):
        workspace.chosen_ttl()
