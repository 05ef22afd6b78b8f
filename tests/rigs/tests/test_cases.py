"""A case in a fork looks to a test as one in a new interpreter does."""

import concurrent.futures
import os
import signal

import pytest

from tests.rigs.cases import Program
from tests.rigs.storage_fixtures import petrel  # noqa: F401

SAMPLE = Program(__file__, "sample.py")
either_way = pytest.mark.parametrize("warm", [True, False], ids=["warm", "cold"])


@pytest.mark.parametrize("case", SAMPLE.checks, ids=str)
def test_no_case_sees_another(run, case):
    run(case)


@either_way
def test_a_case_has_the_features_and_folders_of_its_test(petrel, run, bucket, warm):  # noqa: F811
    assert petrel(SAMPLE.write, "a", warm=warm).stdout == f"__main__ ['a'] {run.cwd} {run.home}\n"
    assert bucket.get("a") == b"text" and run.cache.exists()


@either_way
def test_a_failure_shows_its_traceback(run, warm):
    with pytest.raises(AssertionError, match=r'(?s)sample.py", line \d+, in fail.*ValueError: on purpose'):
        run(SAMPLE.fail, warm=warm)
    assert run(SAMPLE.die, warm=warm, check=False).returncode == -signal.SIGKILL


def test_cases_share_an_interpreter_that_outlives_one_that_hangs(run):
    first = int(run(SAMPLE.parent).stdout)
    with pytest.raises(concurrent.futures.TimeoutError):
        run(SAMPLE.hang, timeout=0.1)
    assert int(run(SAMPLE.parent).stdout) == first != os.getpid()


def test_what_the_imports_print_is_part_of_every_output(run, toys):
    toys.write("noisy.py", "import sys; print('out'); print('err', file=sys.stderr)")
    for _ in range(2):
        result = run("import noisy; print('own')", warm=True)
        assert (result.stdout, result.stderr) == ("out\nown\n", "err\n")
