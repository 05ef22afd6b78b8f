"""Storage keeps to itself: it needs no S3, calls no patch, and writes nothing to the program's log."""

import re

import pytest

from tests.rigs.cases import Program

SEAMS = Program(__file__, "programs/seams.py")
USED = "['big', 'e', 'log'] ['1', '2']\n"


def test_a_store_is_one_module_and_an_entry_in_the_table(run, pytestconfig):
    result = run(SEAMS.another_store, env={"PYTHONPATH": pytestconfig.rootpath}, warm=False)
    assert (result.stdout, result.stderr) == (USED + "{'log': b'1\\n2\\n'} False\n", "")


@pytest.mark.any_server
def test_storage_never_calls_a_patch(petrel, bucket):
    assert petrel(SEAMS.patches_called_by_storage, features="petrel,async-save", warm=False).stdout == USED + "[]\n"
    assert bucket.files() == ["log"]


@pytest.mark.any_server
def test_botocore_logs_only_the_programs_own_work(petrel, bucket):
    ours, _, theirs = petrel(SEAMS.log_everything, warm=False).stdout.partition("the program's own\n")
    assert (ours, bucket.get("a")) == ("", b"x")
    assert "botocore.credentials INFO" in theirs


def test_storage_takes_open_from_the_originals(pytestconfig):
    """import-linter cannot see a built-in name."""
    sources = {path: path.read_text() for path in (pytestconfig.rootpath / "autopatch/storage").rglob("*.py")}
    users = [path for path, text in sources.items() if re.search(r"(?<![\w.])open\(", text)]
    assert users and [path for path in users if not re.search(r"originals import .*\bopen\b", sources[path])] == []
