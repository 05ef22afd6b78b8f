import io
import os
import re
import textwrap
from pathlib import Path

import pytest
import torch

from tests.rigs.cann import with_cann
from tests.rigs.cases import Program
from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.proxy import s3_error
from tests.rigs.versions import needs

PROGRAMS = Path(__file__).with_name("programs")
HELD = f"sys.path.append({str(PROGRAMS)!r}); import pytest, torch; from held import *\n"
LIKE_TORCH = Program(__file__, "programs/like_torch.py")
LOOKS = Program(__file__, "programs/looks.py")

pytestmark = [needs("torch>=2.3"), pytest.mark.warm("pytest", "torch")]


@pytest.fixture
def program(petrel):
    def call(code, *args, features="async-save", **options):
        code = HELD + textwrap.dedent(code) if isinstance(code, str) else code
        return petrel(code, *args, features=features, **options)

    return call


SNAPSHOT_THEN_WRITE = """
    from autopatch.engine.wrapper import unpatched
    go = hold_writes(60)
    weight = torch.ones(LARGE, device=sys.argv[1])
    torch.save(weight, "a.pt")
    weight.zero_()
    print("a.pt" in unpatched(os.listdir)())
    go.set()
    print(torch.load("a.pt").sum().item(), torch.load("a.pt").device.type)
"""


def test_it_returns_after_the_snapshot_and_before_the_write(program):
    assert program(SNAPSHOT_THEN_WRITE, "cpu").stdout == "False\n2000000.0 cpu\n"
    assert program(SNAPSHOT_THEN_WRITE, "cpu", features=None).stdout == "True\n2000000.0 cpu\n"


@pytest.mark.slow
def test_device_tensors(program):
    result = program(SNAPSHOT_THEN_WRITE, "cuda", features="async-save,npu", env=with_simulated_npu(), warm=False)
    assert result.stdout == "False\n2000000.0 npu\n"


@pytest.mark.slow
def test_the_file_is_byte_for_byte_what_torch_writes(program):
    program(PROGRAMS / "byte_for_byte.py", features=None)


@pytest.mark.parametrize("case", LIKE_TORCH.checks, ids=str)
def test_links_modes_and_errors_are_those_of_torch(program, case):
    program(case)


BUCKET_LOOKS = [
    LOOKS.through_fsspec,
    LOOKS.through_fsspec_deletes,
    LOOKS.through_the_sdk,
    LOOKS.through_the_sdk_deletes,
]
QUICK_LOOKS = [LOOKS.check_exists, LOOKS.check_load, LOOKS.check_rename, LOOKS.check_barrier, LOOKS.check_fork]


@pytest.mark.parametrize(
    "look", [pytest.param(each, marks=[pytest.mark.slow] * (each not in QUICK_LOOKS)) for each in LOOKS.checks], ids=str
)
def test_the_program_cannot_tell_on_a_disk(program, look):
    program(look, "disk")


@pytest.mark.slow
@pytest.mark.parametrize("look", [*LOOKS.checks, *BUCKET_LOOKS], ids=str)
def test_the_program_cannot_tell_in_a_bucket(program, bucket, look):
    program(look, bucket.url, features="petrel,async-save")


@pytest.mark.slow
@pytest.mark.parametrize("look", [LOOKS.check_listdir, LOOKS.check_delete_the_older], ids=str)
def test_nor_with_a_function_that_it_took_before_importing_torch(program, look):
    program(look, "disk", warm=False)


@pytest.mark.parametrize("root", ["disk", ""], ids=["disk", "bucket"])
def test_what_does_not_touch_a_save_goes_on(program, run, bucket, root):
    program(LOOKS.touch_other_files, root or bucket.url, features="async-save" if root else "petrel,async-save")
    last = run.cwd / root / "last.pt" if root else io.BytesIO(bucket.get("last.pt"))
    assert torch.load(last)[0] == 1


@pytest.mark.slow
def test_two_hundred_saves_racing_with_updates_tear_nothing_in_bounded_memory(program):
    assert int(program(PROGRAMS / "racing_saves.py").stdout) < 8 * 1024


LIMITED = """
    import resource, signal
    save("old.pt")
    assert os.path.exists("old.pt")
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5 * LARGE, 5 * LARGE))
    def save_too_large(path):
        go = hold_writes(60)  # torch.save itself raises a failure that comes before it returns
        torch.save(torch.ones(2 * LARGE), path)
        go.set()
"""


def test_a_failed_write_is_raised_at_the_next_point_and_the_older_checkpoint_stays(program, run):
    code = """
    for look in (lambda: os.path.exists("new.pt"), lambda: save("next.pt")):
        save_too_large("new.pt")
        for attempt in (lambda: os.remove("old.pt"), lambda: os.remove("old.pt"), look):
            with pytest.raises(RuntimeError, match="new.pt was not saved"):
                attempt()
    """
    program(LIMITED + code)
    assert sorted(path.name for path in run.cwd.iterdir()) == ["next.pt", "old.pt"]


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_failed_write_that_nobody_meets_fails_the_process(program, run, ending):
    result = program(f"{LIMITED}    save_too_large('old.pt'); {ending}", check=False)
    assert result.returncode == 1 and "error: old.pt was not saved" in result.stderr
    assert len(torch.load(run.cwd / "old.pt")) == 2_000_000


@pytest.mark.slow
def test_a_failed_upload_is_kept(program, bucket, proxy):
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    result = program("save(ROOT + '/a.pt', 7)", features="petrel,async-save", check=False)
    assert result.returncode == 1 and torch.load(re.search(r"kept in (\S+/data)", result.stderr)[1])[0] == 7


def test_a_kill_during_the_write_leaves_the_previous_file(program, run):
    code = (
        "save('a.pt', 1); os.stat('a.pt'); hold_writes(60); save('a.pt', 2); import posix; posix.kill(os.getpid(), 9)"
    )
    assert program(code, check=False).returncode == -9
    assert torch.load(run.cwd / "a.pt")[0] == 1
    (leftover,) = run.cwd.glob(".*")
    os.utime(leftover, (0, 0))
    program("save('b.pt')")
    assert sorted(path.name for path in run.cwd.iterdir()) == ["a.pt", "b.pt"]


def test_signal_handlers_that_save(program, run):
    assert program(PROGRAMS / "signal_handlers.py", check=False).returncode == -15
    assert torch.cat(torch.load(run.cwd / "outer.pt")).unique().tolist() == [2]
    names = ("handler-0.pt", "handler-15.pt", "last.pt")
    assert [torch.load(run.cwd / name).unique().tolist() for name in names] == [[9], [9], [3]]


@pytest.mark.slow
def test_save_async_of_the_real_torch_npu(program):
    code = """
        import torch_npu
        go = hold_writes(60)
        weight = torch.ones(LARGE).npu()
        torch_npu.utils.save_async({"weight": weight}, "a.pt", model=torch.nn.Identity())
        weight.copy_(torch.zeros(LARGE))
        go.set()
        with open("b.pt", "wb") as file:
            torch_npu.utils.save_async({"weight": weight}, file)
        assert [torch.load(name, "cpu")["weight"].sum() for name in ("a.pt", "b.pt")] == [LARGE, 0]
    """
    program(code, env=with_cann(1), warm=False)


OTHER_WAYS = {
    "an address": "writer.write_record(name, data.data_ptr(), size)",
    "a method that is new": "writer.archive_name(); writer.write_record(name, data, size)",
}


@pytest.mark.slow
def test_what_the_snapshot_does_not_know_is_saved_at_once(program, bucket):
    result = program(
        PROGRAMS / "other_writers.py", *OTHER_WAYS.values(), features="async-save,petrel", env={"AUTOPATCH_STRICT": 1}
    )
    assert result.stdout == "2000000.0\n" * 4
    assert result.stderr.count("async-save writes before torch.save returns") == 2
    assert torch.load(io.BytesIO(bucket.get("1.pt"))).sum() == 2_000_000


def test_the_worker_of_a_pool_saves_before_it_is_ended(program, run):
    program("""
        import multiprocessing
        hold_writes(60)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.apply(save, ["a.pt"])
    """)
    assert torch.load(run.cwd / "a.pt").sum() == 2_000_000


@pytest.mark.slow
@pytest.mark.parametrize(
    "write",
    [
        "from petrel_client.client import Client; Client().put(path, b'new')",
        "import fsspec; fsspec.filesystem('s3').pipe(path, b'new')",
    ],
    ids=["sdk", "fsspec"],
)
def test_what_a_library_writes_later_replaces_the_checkpoint(program, bucket, write):
    program(f"path = ROOT + '/a.pt'; hold_writes(1); save(path); {write}", features="petrel,async-save")
    assert bucket.get("a.pt") == b"new"


def test_a_save_through_a_link_in_a_bucket_keeps_its_turn(program):
    code = """
        hold_writes()
        torch.save(0, target := ROOT + "/a.pt"), os.symlink("a.pt", link := ROOT + "/latest.pt")
        save(link, 1)
        print(torch.load(target)[0].item())
        save(link, 2), torch.save(3, target)
        print(torch.load(link))
    """
    assert program(code, features="async-save,petrel").stdout == "1.0\n3\n"
