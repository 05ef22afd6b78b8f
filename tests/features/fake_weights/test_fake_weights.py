import re
from pathlib import Path

import pytest

from tests.rigs.cases import Program
from tests.rigs.warm import EXPORTER

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]
EXPORTS = Program(__file__, "programs/exports.py")
FROM_A_BUCKET = Program(__file__, "programs/from_a_bucket.py")
FORKED_WORKERS = Path(__file__).with_name("programs") / "forked_workers.py"
NEED_THE_FEATURE = [
    EXPORTS.through_renames_casts_and_ties,
    EXPORTS.changed_after_loading,
    EXPORTS.missing_and_changed_weights,
    EXPORTS.symbolic_trace,
]


@pytest.mark.parametrize("case", NEED_THE_FEATURE, ids=str)
def test_fake_models_export_with_their_real_weights(run, case):
    run(case, features="fake-weights", env={"AUTOPATCH_STRICT": 1}, preload=EXPORTER)
    stock = run(case, check=False, preload=EXPORTER)
    assert stock.returncode == 1 and f"in {case}" in stock.stderr


@pytest.mark.parametrize("case", [EXPORTS.gpt2, EXPORTS.sharded_llama], ids=str)
def test_pretrained_models_export_and_are_checked(run, case):
    preload = [*EXPORTER, "transformers.modeling_utils"]
    stderr = run(case, features="onnx,lowmem", env={"AUTOPATCH_STRICT": 1}, preload=preload).stderr
    clean = (
        r"Logits: (\d+) of \1 operators passed; optimizer passed; whole model passed on the example and on \d+ probes"
    )
    assert len(re.findall(clean, stderr)) == 1


def test_forked_workers_read_their_own_weights_at_the_same_time(petrel, bucket):
    assert petrel(FORKED_WORKERS, features="petrel,fake-weights").stdout.split() == [
        f"{{{number}.0}}" for number in range(8)
    ]
    assert bucket.keys() == ["w.pt"]


def test_from_a_bucket_only_the_headers_are_read_until_the_save(petrel, bucket, proxy):
    assert petrel(FROM_A_BUCKET.load_and_export, features="petrel,fake-weights").stdout.splitlines()[-1] == "True"
    start, stop = (
        next(n for n, each in enumerate(proxy.requests) if mark in each.key) for mark in ("loading", "loaded")
    )
    proxy.requests[:] = proxy.requests[start:stop]
    assert proxy.bytes_fetched() < 10 * 2**20  # of 97 MiB
    assert [name for name in bucket.files() if "onnx" in name] == ["m.onnx", "m.onnx.data"]
