"""Loops along a listing, the budget for guesses, and how a URL is learnt."""

import random
import threading
import time

import pytest

from autopatch.storage.ahead import templates, window
from autopatch.storage.fs import lookup, tree
from autopatch.storage.fs.files import open_file


@pytest.fixture
def loop(store, at, put, settle, monkeypatch):
    """Lists some files, reads those that `choose` picks, and returns how many of them it has waited for."""
    waits, get = [], store.get

    def counting(location, length):
        waits.extend([location.key] if threading.current_thread() is threading.main_thread() else [])
        return get(location, length)

    def loop(keys, choose=list, size=5000, length=-1):
        for key in keys:
            put(key, key.encode().ljust(size))
        for folder in dict.fromkeys(key.rpartition("/")[0] for key in keys):
            list(tree.entries(at(folder)))
        for key in choose(keys):
            with open_file(at(key), "rb") as file:
                assert file.read(length).strip() == key.encode()
        settle()
        return len(waits)

    monkeypatch.setattr(store, "get", counting)
    return loop


def files(count, folder="d", suffixes=(".jpg",)):
    return [f"{folder}/{number:04d}{suffix}" for number in range(count) for suffix in suffixes]


LOOPS = {
    "all": (files(200), list, 3),
    "a rank's turns": (files(300), lambda keys: keys[2::3], 3),
    "backwards": (files(100), lambda keys: keys[::-1], 3),
    "one suffix": (files(100, suffixes=(".jpg", ".json")), lambda keys: keys[::2], 3),
    "pairs": (files(100, suffixes=(".jpg", ".json")), list, 6),
    "two folders": ([key for pair in zip(files(100, "a"), files(100, "b"), strict=True) for key in pair], list, 6),
    "many folders": ([key for number in range(20) for key in files(10, f"d/{number}")], list, 22),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_along_a_listing_waits_for_its_first_files_alone(store, loop, name):
    keys, choose, waits = LOOPS[name]
    assert loop(keys, choose) == waits
    assert store.calls.count("get") == len(choose(keys))


@pytest.mark.parametrize(
    ("listed", "opened"), [("images/{}.jpg", "labels/{}.txt"), ("cases/{}/scan.npy", "cases/{}/scan.npy")]
)
def test_files_that_are_named_after_a_listings_entries(at, put, loop, listed, opened):
    names = [f"n{number * 7919 % 1000:03d}" for number in range(50)]
    for name in names:
        for key in (listed.format(name), opened.format(name)):
            put(key, key.encode())
    list(tree.entries(at(listed.partition("/")[0])))
    assert loop([], lambda _: map(opened.format, sorted(names))) == 3


def test_waste_on_checkpoints_does_not_stop_the_guesses_at_samples(loop):
    waits = loop(files(8, "models", (".pt",)), lambda keys: keys[:4], size=5_000_000)
    assert loop(files(100)) - waits == 3


def test_files_that_are_larger_than_their_like_cost_a_block_each(put, loop):
    loop(["first/a.jpg"], size=300_000)
    for key in files(140)[100:]:
        put(key, bytes(2_000_000))
    loop(files(100), size=30_000)
    assert 0 < sum(guess.size for guess in window.guesses.values()) <= len(window.guesses) * 256 * 1024


def test_a_folder_in_the_place_of_a_guess_is_seen(at, loop):
    loop(files(20), lambda keys: keys[:10])
    tree.remove_file(at("d/0011.jpg"))
    tree.make_folder(at("d/0011.jpg"))
    assert lookup.check(lookup.exists, at("d/0011.jpg")) and lookup.check(lookup.is_folder, at("d/0011.jpg"))


CARELESS = {
    "shuffled": lambda keys: random.Random(0).sample(keys, 300),
    "stops half way": lambda keys: keys[:300],
    "leaves some out": lambda keys: sorted(random.Random(0).sample(keys, 500)),
    "short runs": lambda keys: [key for start in range(0, 600, 10) for key in keys[start : start + 5]],
}


@pytest.mark.parametrize("name", CARELESS)
def test_a_tenth_is_wasted_at_most(store, loop, name):
    loop(files(600), CARELESS[name])
    assert store.calls.count("get") <= 1.1 * len(CARELESS[name](files(600)))


def test_no_more_than_the_stated_number_is_held(loop):
    loop(files(900), lambda keys: keys[:800])
    assert len(window.guesses) == window.MOST_AHEAD


@pytest.mark.parametrize("size", [600_000, 3_000_000])
def test_larger_files_are_fetched_whole_only_if_they_are_read_whole(store, loop, size):
    loop(files(12, "heads", (".mp4",)), size=size, length=100)
    assert "read" not in store.calls
    loop(files(12), lambda keys: keys[:8], size=size)
    with open_file(window.guesses["s3://bkt/d/0008.jpg"].location, "rb") as file:
        store.read = None
        assert len(file.read(size * 3 // 4)) == size * 3 // 4  # the budget may not cover the last part


def test_a_guess_is_confirmed_again_when_it_is_old_or_the_folder_is_listed_again(at, put, loop, monkeypatch):
    loop(files(20), lambda keys: keys[:10])
    put("d/0010.jpg", b"new"), put("d/0012.jpg", b"new")
    with monkeypatch.context() as later:
        later.setattr(time, "time_ns", lambda now=time.time_ns(): now + 31 * 10**9)  # noqa: B008
        assert open_file(at("d/0010.jpg"), "rb").read() == b"new"
    list(tree.entries(at("d")))
    assert open_file(at("d/0012.jpg"), "rb").read() == b"new"


def test_a_loop_that_watches_a_file_asks_each_time(store, at, put, loop):
    loop(files(20), lambda keys: keys[:10])
    open_file(at("d/0011.jpg"), "rb").close()
    del store.objects["d/0011.jpg"]
    assert not lookup.check(lookup.exists, at("d/0011.jpg"))


class Rows:
    def __init__(self, rows):
        self.rows = rows

    def get(self, name, index):
        return self.rows[index][name]


@pytest.mark.parametrize(
    ("rows", "url"),
    [
        ([("a1.jpg",), ("a12.jpg",), ("b.png",)], lambda name: f"d/{name}"),
        ([("x/cat/1.jpg",), ("x/cat/2.jpg",), ("x/dog/3.jpg",)], lambda path: f"labels/{path[2:-4]}.txt"),
        ([("p/q/1.jpg",), ("r/2.jpg",), ("s/3.jpg",)], lambda path: f"flat/{path.rpartition('/')[2]}"),
        ([("ulm/ulm_1_left.png",), ("ulm/ulm_2_left.png",), ("a/a_3_left.png",)], lambda path: f"gt/{path[:-8]}gt.png"),
        ([("cat", "1"), ("cat", "2"), ("dog", "3")], lambda label, name: f"d/{label}/{name}.jpg"),
        ([(7,), (1234,), (56,)], lambda number: f"d2/{number:04d}.npy"),
        ([(7,), (17,), (100,)], lambda number: f"d/{number}/{number + 1}_0.npy"),
        ([(1, "x"), (2, "y"), (1, "z")], lambda label, name: f"d/{label}/{name}"),
        ([("é{0}%s",), ("ü\\",), ("日本",)], lambda name: f"d/{name}.jpg"),
    ],
)
def test_two_samples_give_a_thirds_url(rows, url):
    template = templates.learn((url(*rows[0]), url(*rows[1])), dict(enumerate(rows[0])), dict(enumerate(rows[1])))
    assert template.url(Rows(rows), 2) == url(*rows[2])


def test_nothing_is_learnt_from_names_that_no_field_explains():
    assert templates.learn(("d/k3.jpg", "d/x9.jpg"), {0: 1, 1: "a"}, {0: 2, 1: "b"}) is None
    assert templates.learn(("d/same", "d/same"), {0: 1}, {0: 2}) is None
