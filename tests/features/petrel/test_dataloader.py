"""Reading ahead of a DataLoader. The program compares each batch with a disk's, and counts its waits."""

import pytest

from tests.rigs.cases import Program

LOADERS = Program(__file__, "programs/loaders.py")
FILES = 96
SHAPES = """
    names image_folder tuples dicts objects array tensor iloc loc column arrow index padded_index two_look_ups
    class_names globals image_and_label frames subset subset_of_subset wrapped_subset concat concat_of_many
    getitems look_first lines slots frame_index padded_text next_frame captions own_indices pickled iterable_ids
    pillow opencv numpy numpy_mapped torch_load iterable shuffled_iterable
"""
QUICK = ("image_folder", "opencv")


@pytest.fixture(autouse=True)
def planners_errors_show(run):
    run.env["AUTOPATCH_LOG"] = "info"


def waits(result):
    assert "cannot read ahead" not in result.stderr
    return int(result.stdout)


def assert_little_is_wasted(proxy, bucket):
    files = len(bucket.files())
    assert files <= len(proxy.of_kind("get")) <= 1.1 * files


@pytest.mark.parametrize(
    "shape", [pytest.param(each, marks=[] if each in QUICK else pytest.mark.slow) for each in SHAPES.split()]
)
def test_the_usual_shapes_are_learnt(petrel, bucket, proxy, shape):
    waited = waits(petrel(LOADERS.read_shape, shape))
    # Where a sample's opens cannot be told from the next one's, or the list cannot be seen yet, the first batch waits.
    assert waited <= (40 if shape in ("getitems", "shuffled_iterable") else 16)
    assert_little_is_wasted(proxy, bucket)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["image_folder", "tuples", "index", "concat", "image_and_label"])
def test_without_a_shuffle_too(petrel, bucket, proxy, shape):
    assert waits(petrel(LOADERS.read_in_order, shape)) <= 16
    assert_little_is_wasted(proxy, bucket)


def test_without_the_patches_every_file_waits(petrel):
    features = "petrel,-read-batch-ahead,-read-next-batches-ahead,-read-list-ahead"
    assert waits(petrel(LOADERS.read_shape, "names", features=features)) == FILES


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", ["fork", "persistent", "batches_of_one", "batches_of_one_in_workers", "no_batches", "own_sampler"]
)
def test_workers_and_samplers(petrel, proxy, options):
    assert waits(petrel(LOADERS.read_with, options)) <= 16
    assert (len(proxy.of_kind("get")), len(proxy.of_kind("head"))) == (FILES, FILES + 1)  # one is copytree's


@pytest.mark.slow
def test_spawned_workers(petrel):
    assert waits(petrel(LOADERS.file, "spawn")) <= 8


@pytest.mark.slow
def test_workers_that_take_turns_along_a_list(petrel, proxy):
    assert waits(petrel(LOADERS.read_with, "fork", "iterable")) <= 16
    assert len(proxy.of_kind("get")) == FILES


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["names", "opencv", "look_first"])
def test_with_a_ttl_the_second_epoch_makes_no_request(petrel, proxy, shape):
    petrel(LOADERS.read_with, "fork", shape, env={"AUTOPATCH_CACHE_TTL": "1h"})
    assert len(proxy.of_kind("get")) == FILES and len(proxy.of_kind("head")) <= 32 * (shape == "look_first") + 1


@pytest.mark.slow
def test_a_rank_fetches_only_its_own_samples(petrel, proxy):
    own = petrel(LOADERS.read_as_a_rank).stdout.split()
    assert sorted(request.key for request in proxy.of_kind("get")) == own and len(own) == FILES // 3


@pytest.mark.slow
@pytest.mark.parametrize("chance", [0.5, 0.9])
def test_wrong_guesses_waste_a_tenth_at_most(petrel, proxy, chance):
    petrel(LOADERS.read_by_chance, chance)
    assert 400 < len(proxy.of_kind("get")) <= 440


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [LOADERS.read_with_a_gap, LOADERS.rewrite_what_is_ahead, LOADERS.leave_the_programs_objects_alone], ids=str
)
def test_as_on_a_disk(petrel, case):
    assert "cannot read ahead" not in petrel(case).stderr
