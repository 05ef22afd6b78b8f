import numpy as np
import pytest
import safetensors.numpy

from tests.rigs.cases import Program
from tests.rigs.versions import marked

FILES = Program(__file__, "programs/safetensors_files.py")

pytestmark = pytest.mark.warm

MIB = 2**20
TENSORS = {f"t{n}": np.arange(n, n + 2 * MIB, dtype="int32").reshape(64, 32, -1) for n in range(6)}


@pytest.fixture
def stored(bucket):
    bucket.put("a.safetensors", safetensors.numpy.save(TENSORS, metadata={"note": "hi"}))


def test_saving_and_loading(petrel, run, bucket):
    petrel(FILES.save_and_load)
    assert safetensors.numpy.load(bucket.get("torch.safetensors"))["weight"].shape == (300, 300)
    assert not list(run.cwd.iterdir())


def test_a_file_that_is_missing_or_junk(petrel, run):
    petrel(FILES.open_what_is_missing_or_junk)
    assert not list(run.cwd.iterdir())


@pytest.mark.parametrize(
    ("expression", "most"),
    [
        ("file.keys(), file.metadata(), file.get_slice('t3').get_shape()", 0),
        ("file.get_tensor('t3')", 8 * MIB),
        ("file.get_slice('t3')[8:16]", MIB),
    ],
)
def test_only_what_is_asked_for_is_fetched(petrel, stored, proxy, expression, most):
    petrel(f"from safetensors import safe_open\nwith safe_open(ROOT + '/a.safetensors', 'np') as file: {expression}")
    assert most < proxy.bytes_fetched() <= most + MIB


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    marked(FILES.checks, torch_load="torch>=2.13", pread="safetensors>=0.8", all_tensors_at_once="safetensors>=0.8"),
)
def test_every_part_is_whole_from_a_cold_cache(petrel, stored, case):
    petrel(case)
