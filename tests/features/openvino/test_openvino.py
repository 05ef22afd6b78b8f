import re
from pathlib import Path

import pytest

from tests.rigs.cases import Program
from tests.rigs.versions import marked, needs

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]
CONVERSIONS = Program(__file__, "programs/conversions.py")
NEED_THE_FEATURE = [
    CONVERSIONS.nested_inputs_and_state,
    CONVERSIONS.explicit_types,
    CONVERSIONS.without_a_trace,
    CONVERSIONS.extensions,
    CONVERSIONS.interrupted,
]


def said_by(run, case, features="openvino", **options):
    return [line for line in run(case, features=features, **options).stderr.splitlines() if "autopatch" in line]


@needs("torch>=2.4")  # for RMSNorm
def test_narrow_models_convert_right_stay_compact_and_are_left_as_they_were(run):
    matches = r"autopatch: openvino: Kinds matches PyTorch in float32 on the example input, within \S+ and on .*"
    said = said_by(run, CONVERSIONS.each_kind_in_each_precision)
    assert [bool(re.fullmatch(matches, line)) for line in said] == [True] * 5


@pytest.mark.parametrize("case", marked(NEED_THE_FEATURE, without_a_trace="openvino>=2026"))
def test_a_conversion_that_fails_in_stock(run, case):
    run(case, features="openvino")
    stock = run(case, check=False)
    assert stock.returncode == 1 and f"in {case}" in stock.stderr


def test_float32_is_converted_as_in_stock(run):
    (said,) = said_by(run, CONVERSIONS.float32_is_left_alone)
    assert "Sequential matches PyTorch" in said


def test_a_mismatch_is_reported(run):
    assert said_by(run, CONVERSIONS.wrong) == [
        "autopatch: warning: openvino: Treacherous does not match PyTorch on the example: "
        "8 of 8 values differ, by up to 1"
    ]


def test_a_mismatch_raises_in_strict_mode_unless_the_comparison_is_left_out(run):
    strict = {"AUTOPATCH_STRICT": 1}
    failed = run(CONVERSIONS.wrong, features="openvino", env=strict, check=False)
    assert failed.returncode == 1 and "RuntimeError: openvino: Treacherous does not match PyTorch" in failed.stderr
    assert said_by(run, CONVERSIONS.wrong, "openvino,-compare-with-pytorch", env=strict) == []


@needs("torch>=2.7")
def test_remote_locations(petrel, run, bucket):
    assert (
        petrel(Path(__file__).with_name("programs") / "remote.py", features="petrel,openvino").stdout
        == "stock cannot\n"
    )
    assert bucket.files() == ["m.bin", "m.data", "m.onnx", "m.xml"] and not list(run.cwd.iterdir())
    assert len(bucket.get("m.bin")) < 2.1 * 65 * 64
