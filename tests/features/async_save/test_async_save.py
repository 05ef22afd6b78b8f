import io
import os
import re
import textwrap
from pathlib import Path

import pytest
import torch

from tests.rigs.cann import with_cann
from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.proxy import s3_error

HELD = f"sys.path.append({str(Path(__file__).parent)!r}); import pytest, torch; from held import *\n"


@pytest.fixture
def program(petrel):
    def call(code, *args, features="async-save", **options):
        return petrel(HELD + textwrap.dedent(code), *args, features=features, **options)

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
    result = program(SNAPSHOT_THEN_WRITE, "cuda", features="async-save,npu", env=with_simulated_npu())
    assert result.stdout == "False\n2000000.0 npu\n"


def test_the_file_is_byte_for_byte_what_torch_writes(program):
    program(
        """
        import argparse, collections, contextlib, filecmp, io, pathlib, stat
        import autopatch
        from torch.utils.serialization import config

        class Marked(torch.Tensor):
            pass

        weight = torch.randn(LARGE)
        state = {
            "small first": torch.ones(3), "weight": weight, "view": weight[7:99:3], "again": weight,
            "marked": torch.ones(2).as_subclass(Marked), "parameter": torch.nn.Parameter(torch.ones(2).bfloat16()),
            "sparse": torch.eye(3).to_sparse(), "empty": torch.ones(0), "meta": torch.ones(2, device="meta"),
            "plain": [argparse.Namespace(lr=0.1), collections.OrderedDict(a={1, 2}), b"x" * 100],
        }

        def save_all(folder):
            os.mkdir(folder)
            for name in ("a.pt", "no-suffix", "a.pth.tar", ".hidden.pt", "模型.pt"):
                torch.save(state, pathlib.Path(folder, name))
            torch.save(state["plain"], f"{folder}/small.pt", pickle_protocol=4)
            with config.patch({"save.storage_alignment": 4096, "save.compute_crc32": False}):
                torch.save(state, f"{folder}/aligned.pt")
            with torch.serialization.skip_data():
                torch.save(state["weight"], f"{folder}/hollow.pt")
            with open(f"{folder}/file.pt", "wb") as file:
                torch.save(state, file)

        save_all("stock")
        with autopatch.enabled("async-save"):
            save_all("ours")
            torch.save(weight, "legacy.pt", _use_new_zipfile_serialization=False)
        assert torch.equal(torch.load("legacy.pt"), weight)
        names = sorted(os.listdir("stock"))
        assert sorted(os.listdir("ours")) == names
        assert filecmp.cmpfiles("stock", "ours", names, shallow=False)[0] == names
        assert {os.stat(f"{side}/a.pt").st_mode for side in ("stock", "ours")} == {os.stat("legacy.pt").st_mode}
    """,
        features=None,
    )


def test_links_modes_and_errors_are_those_of_torch(program):
    program("""
        import tempfile
        os.mkdir("real")
        save("real/a.pt", 0)
        os.chmod("real/a.pt", 0o640)
        os.symlink("real/a.pt", "latest.pt")
        mapped = torch.load("latest.pt", mmap=True)
        save("latest.pt", 1)
        assert torch.load("real/a.pt")[0] == 1 and os.path.islink("latest.pt") and mapped[-1] == 0
        assert os.stat("real/a.pt").st_mode & 0o777 == 0o640
        os.link("real/a.pt", "hard.pt")
        save("real/a.pt", 2)
        assert torch.load("hard.pt")[0] == 2
        save(os.devnull)
        assert not os.path.isfile(os.devnull)

        hold_writes()
        with tempfile.NamedTemporaryFile() as file:
            for value in (3, 4):
                save(file.name, value)
                file.seek(0)
                assert torch.load(file.file)[0] == value
        save("relative.pt")
        os.chdir("real")
        assert os.path.exists("../relative.pt")
        with pytest.raises(RuntimeError, match="Parent directory missing does not exist"):
            save("missing/a.pt")
        with pytest.raises(Exception, match="pickle"):
            torch.save([torch.ones(LARGE), lambda: 0], "a.pt")
        assert os.listdir() == ["a.pt"] and torch.load("a.pt")[0] == 2
    """)


CANNOT_TELL = """
    import glob, multiprocessing, pathlib, shutil, subprocess, zipfile
    import torch.distributed as dist
    from autopatch.features.async_save import pending

    root = sys.argv[1] or ROOT
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    hold_writes()

    def in_child(method):
        child = multiprocessing.get_context(method).Process(target=int)
        child.start()
        done = all(write.done for write in pending.writes)
        child.join()
        return done

    def settled(result):
        return all(write.done for write in pending.writes)

    looks = {
        "exists": lambda: os.path.exists(path) and os.path.isfile(path),
        "folder": lambda: os.path.isdir(folder) and os.path.getsize(path) > 4 * LARGE,
        "open": lambda: open(path, "rb").read(2) == b"PK",
        "zipfile": lambda: zipfile.is_zipfile(pathlib.Path(path)),
        "load": lambda: torch.load(f=path)[0] == 1,
        "listdir": lambda: sorted(listdir(folder)) == ["a.pt", "old"],
        "glob": lambda: glob.glob(f"{folder}/*.pt") == [path],
        "copy": lambda: torch.load(shutil.copy(path, f"{folder}/b"))[0] == 1,
        "rename": lambda: os.replace(path, f"{folder}/b") or torch.load(f"{folder}/b")[0] == 1,
        "rename the folder": lambda: os.rename(folder, f"{folder}-b") or torch.load(f"{folder}-b/a.pt")[0] == 1,
        "delete": lambda: os.remove(path) or settled(None) and not os.path.exists(path),
        "delete the older": lambda: settled(remove(f"{folder}/old")),
        "rmtree": lambda: shutil.rmtree(folder) or settled(None) and not os.path.exists(folder),
        "small save": lambda: torch.save(2, path) or settled(None) and torch.load(path) == 2,
        "next save": lambda: save(path, 2) or torch.load(path)[0] == 2,
        "barrier": lambda: settled(dist.barrier()),
        "subprocess": lambda: settled(subprocess.Popen(["true"])),
        "system": lambda: settled(os.system("true")),
        "fork": lambda: in_child("fork"),
    }
    if root == ROOT:
        import fsspec
        from petrel_client.client import Client

        looks |= {
            "fsspec": lambda: fsspec.filesystem("s3").size(path) > 4 * LARGE,
            "fsspec deletes": lambda: settled(fsspec.filesystem("s3").rm(f"{folder}/old")),
            "the SDK": lambda: len(Client().get(path)) > 4 * LARGE,
            "the SDK deletes": lambda: settled(Client().delete(f"{folder}/old")),
        }
    for number, (name, look) in enumerate(looks.items()):
        os.makedirs(folder := f"{root}/{number}")
        open(f"{folder}/old", "w").close()
        save(path := f"{folder}/a.pt")
        assert look(), name

    go = hold_writes(60)
    save(f"{root}/last.pt")
    with open(f"{root}/0/log", "a") as log:  # what does not touch it goes on
        log.write("x")
    torch.save(1, f"{root}/small.pt")
    assert os.listdir(f"{root}/1") and not settled(None)
    go.set()
"""


@pytest.mark.parametrize("root", ["disk", ""], ids=["disk", "bucket"])
def test_the_program_cannot_tell(petrel, run, bucket, root):
    code = "from os import listdir, remove\n" + HELD + textwrap.dedent(CANNOT_TELL)
    petrel(code, root, features="async-save" if root else "petrel,async-save")
    last = run.cwd / root / "last.pt" if root else io.BytesIO(bucket.get("last.pt"))
    assert torch.load(last)[0] == 1


def test_two_hundred_saves_racing_with_updates_tear_nothing_in_bounded_memory(program):
    code = """
        import resource
        tensors = [torch.zeros(LARGE // 4) for _ in range(4)]
        for step in range(200):
            torch.save({"step": step, "tensors": tensors}, f"{step}.pt")
            for tensor in tensors:
                tensor += 1
            if step == 9:
                early = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        grown_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - early
        for step in range(200):
            loaded = torch.load(f"{step}.pt")
            assert loaded["step"] == step and all((tensor == step).all() for tensor in loaded["tensors"])
            os.remove(f"{step}.pt")
        print(grown_kib)
    """
    assert int(program(code).stdout) < 8 * 1024


LIMITED = """
    import resource, signal
    save("old.pt")
    assert os.path.exists("old.pt")
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5 * LARGE, 5 * LARGE))
    too_large = torch.ones(2 * LARGE)
"""


def test_a_failed_write_is_raised_at_the_next_point_and_the_older_checkpoint_stays(program, run):
    code = """
    for look in (lambda: os.path.exists("new.pt"), lambda: save("next.pt")):
        torch.save(too_large, "new.pt")
        for attempt in (lambda: os.remove("old.pt"), lambda: os.remove("old.pt"), look):
            with pytest.raises(RuntimeError, match="new.pt was not saved"):
                attempt()
    """
    program(LIMITED + code)
    assert sorted(path.name for path in run.cwd.iterdir()) == ["next.pt", "old.pt"]


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_failed_write_that_nobody_meets_fails_the_process(program, run, ending):
    result = program(f"{LIMITED}    torch.save(too_large, 'old.pt'); {ending}", check=False)
    assert result.returncode == 1 and "error: old.pt was not saved" in result.stderr
    assert len(torch.load(run.cwd / "old.pt")) == 2_000_000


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
    code = """
        import ctypes, posix, signal, threading
        hold_writes()

        def handler(number, frame):
            save("handler.tmp", 9)
            os.replace("handler.tmp", f"handler-{number}.pt")
            if number == signal.SIGTERM:
                save("last.pt", 3)
                signal.signal(number, signal.SIG_DFL)
                os.kill(os.getpid(), number)

        def interrupted_copy(*arguments):
            ctypes.memmove = memmove
            memmove(*arguments)
            handler(0, None)

        memmove, ctypes.memmove = ctypes.memmove, interrupted_copy
        torch.save([torch.full((LARGE,), 2.0) for _ in range(2)], "outer.pt")
        signal.signal(signal.SIGTERM, handler)
        threading.Timer(0.05, posix.kill, (os.getpid(), signal.SIGTERM)).start()
        while True:
            os.stat("outer.pt")
    """
    assert program(code, check=False).returncode == -15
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
    program(code, env=with_cann(1))


OTHER_WAYS = {
    "an address, as in torch 2.1": "writer.write_record(name, data.data_ptr(), size)",
    "a method that is new": "writer.archive_name(); writer.write_record(name, data, size)",
}


def test_what_the_snapshot_does_not_know_is_saved_at_once(program, bucket):
    code = """
        import itertools, types
        go, real_save = hold_writes(60), torch.serialization._save

        def save_through(way):
            def other_save(obj, writer, *args, **kwargs):
                def write_record(name, data, size):
                    is_storage = hasattr(data, "data_ptr")
                    exec(way, locals() | {"writer": writer}) if is_storage else writer.write_record(name, data, size)

                return real_save(obj, types.SimpleNamespace(write_record=write_record), *args, **kwargs)

            torch.serialization._save = other_save

        for number, (way, folder) in enumerate(itertools.product(sys.argv[1:], (".", ROOT))):
            save_through(way)
            weight = torch.ones(LARGE)
            torch.save(weight, path := f"{folder}/{number}.pt")
            weight.zero_()
            go.set()
            print(torch.load(path).sum().item())
            go.clear()
    """
    result = program(code, *OTHER_WAYS.values(), features="async-save,petrel", env={"AUTOPATCH_STRICT": 1})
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
