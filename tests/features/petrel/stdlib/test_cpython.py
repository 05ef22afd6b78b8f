"""With the feature on, CPython's own tests of the patched modules find nothing changed."""

import importlib.util
from xml.etree import ElementTree

import pytest

MODULES = "os shutil glob pathlib tempfile posixpath genericpath fileio filecmp mmap tarfile zipfile csv"


def outcomes(run, module, features):
    """The finished process, and the names of the tests that failed."""
    report = run.folder / f"{features}.xml"
    options = {"features": features, "env": {"AUTOPATCH_STRICT": "1", "TMPDIR": run.home}, "check": False}
    process = run(["-m", "test", "-W", "--junit-xml", report, f"test_{module}"], **options)
    cases = ElementTree.parse(report).iter("testcase")
    failed = {case.get("name"): any(each.tag in ("error", "failure") for each in case) for case in cases}
    assert failed, process.stdout + process.stderr
    return process, {name for name in failed if failed[name]}


@pytest.mark.slow
@pytest.mark.parametrize("module", MODULES.split())
def test_cpython_tests_pass(module, run):
    if not importlib.util.find_spec("test.test_os"):
        pytest.skip("this Python was installed without its test package")
    process, failed = outcomes(run, module, "petrel")

    if process.returncode:  # some fail on their own, for root or in a container
        _, failed_anyway = outcomes(run, module, "off")
        assert failed and not failed - failed_anyway, f"{failed - failed_anyway}\n{process.stdout}\n{process.stderr}"
