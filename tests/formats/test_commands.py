"""ffmpeg, sox and unzip on locations. The other helper programs are in tests/features/petrel."""

import pytest

from tests.rigs.cases import Program

COMMANDS = Program(__file__, "programs/commands.py")


@pytest.mark.parametrize("case", COMMANDS.checks, ids=str)
def test_as_on_a_disk(compare, case):
    compare(case)


def test_a_failed_ffmpeg_leaves_the_object_that_it_was_to_replace(petrel, bucket):
    bucket.put("good.avi", b"good")
    assert f"{bucket.url}/good.avi stays as it was" in petrel(COMMANDS.fail_over_a_good_file).stderr
    assert bucket.get("good.avi") == b"good"
