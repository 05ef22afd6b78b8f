import io
import wave

import pytest

from tests.rigs.cases import Program
from tests.rigs.proxy import s3_error
from tests.rigs.runner import messages
from tests.rigs.storage_fixtures import small_disk  # noqa: F401

MEDIA = Program(__file__, "programs/media.py")
TORCH = Program(__file__, "programs/torch_media.py")
DENIED = s3_error(403, "AccessDenied")
MIB = 2**20

pytestmark = pytest.mark.warm


@pytest.fixture(autouse=True)
def in_one_interpreter(run):
    """The variables of `compare`, so that every test forks from the same interpreter."""
    run.env["AUTOPATCH_STRICT"] = "1"


@pytest.fixture
def long_sound(bucket):
    with wave.open(content := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16 * MIB))
    bucket.put("long.wav", content.getvalue())


@pytest.mark.parametrize("case", MEDIA.checks + TORCH.checks, ids=str)
def test_same_as_a_disk(compare, case):
    compare(case)


@pytest.mark.parametrize("case", [MEDIA.leave_open, MEDIA.write_in_a_worker], ids=str)
def test_writers_that_are_never_closed_arrive_whole(petrel, run, case):
    assert not messages(petrel(case))
    assert petrel(MEDIA.count_what_was_left_open).stdout == "8 8\n8000\n"
    assert not list(run.cache.glob("*/s[pc]*/*"))


def test_an_abandoned_writer_does_not_undo_a_later_write(petrel, bucket):
    petrel(MEDIA.check_the_last_word_on_a_name_wins)
    assert b"\xff\xd8\xff" in bucket.get("retried.mp4")  # the retry wrote JPEG frames
    assert bucket.get("rewritten.mp4") == b"text"
    assert b"moov" in bucket.get("after.mp4") and b"moov" in bucket.get("finished/a.mp4")


def test_the_file_of_a_killed_worker_is_reported_and_kept(petrel, run, bucket):
    assert "a.yml; not sent" in petrel(MEDIA.die_in_a_worker, check=False).stderr
    assert bucket.files() == [] and len(list(run.cache.glob("*/spool/*/data"))) == 1


def test_a_refused_upload_raises_at_close_or_fails_the_exit(petrel, run, proxy):
    proxy.spoil("put", DENIED, times=None)
    petrel(MEDIA.close_refused_files)
    assert petrel(MEDIA.leave_open, check=False).returncode == 1
    assert len(list(run.cache.glob("*/spool/*/data"))) == 6


def test_a_video_that_does_not_fit_the_disk_leaves_the_previous_one(petrel, bucket, small_disk):  # noqa: F811
    bucket.put("a.avi", b"previous")
    petrel(MEDIA.fill_the_disk, python=small_disk(1))
    assert bucket.get("a.avi") == b"previous"


def test_a_slice_of_a_long_sound_costs_little(petrel, proxy, long_sound):
    petrel(MEDIA.read_a_little)
    assert proxy.bytes_fetched() < 3 * MIB


@pytest.mark.parametrize("program", [MEDIA, TORCH], ids=["soundfile and PyAV", "torchaudio"])
def test_a_failure_in_the_middle_of_a_sound_is_not_its_end(petrel, proxy, long_sound, program):
    def refuse_all_but_the_start(exchange):
        wanted = exchange.headers["Range"]
        exchange.pass_on() if wanted.startswith("bytes=0-") else DENIED(exchange)

    proxy.spoil("get", refuse_all_but_the_start, times=None)
    petrel(program.read_during_an_outage)


def test_open_readers_outlive_the_cache(petrel):
    petrel(MEDIA.read_while_the_cache_is_emptied)
