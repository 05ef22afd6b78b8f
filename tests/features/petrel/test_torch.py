import io
import re
import zipfile
from pathlib import Path

import pytest
import torch

from tests.rigs.cann import with_cann
from tests.rigs.cases import Program
from tests.rigs.proxy import after, s3_error
from tests.rigs.versions import needs

PROGRAMS = Path(__file__).with_name("programs")
CHECKPOINTS = Program(__file__, "programs/checkpoints.py")
ARRAYS = Program(__file__, "programs/arrays.py")

pytestmark = pytest.mark.warm("pytest", "torch")
without_torch = pytest.mark.warm("pytest", "numpy")


SAVED = {
    "by_keywords": ["zip.pt"],
    "legacy_format": ["legacy.pt"],
    "file_object": ["file.pt"],
    "without_data": ["hollow.pt"],
    "mapped": ["again.pt", "zip.pt"],
    "mapped_to_write": ["small.pt"],
    "missing": [],
    "read_lazily": ["lazy.pt"],
    "read_lazily_by_lightning": ["lazy.pt"],
    "packaged": ["package.pt"],
    "zip_writers": ["dropped.zip", "ended.zip", "open.zip"],
    "from_file": ["bytes", "kept"],
    "from_url": ["1/best.pt", "2/best.pt", "home/hub/checkpoints/local.pt", "models/best.pt"],
    "scripted": ["function.pt", "script.pt"],
    "traced": ["trace.pt"],
    "lite_interpreter": ["lite.ptl"],
    "exported": ["exported.pt2"],
}
MARKS = {"without_data": needs("torch>=2.5"), "mapped_to_write": needs("torch>=2.5"), "exported": pytest.mark.slow}


@pytest.mark.parametrize("case", [pytest.param(each, marks=MARKS.get(each, [])) for each in SAVED])
def test_every_argument_of_save_and_load(petrel, run, bucket, case):
    petrel(getattr(CHECKPOINTS, case))
    for name in {"zip.pt", "legacy.pt", "file.pt"} & set(SAVED[case]):
        assert torch.equal(torch.load(io.BytesIO(bucket.get(name)))["weight"], torch.arange(3_000_000.0))
    if case == "zip_writers":
        assert zipfile.ZipFile(io.BytesIO(bucket.get("open.zip"))).read("open/note") == b"hello"
    if case == "from_file":
        assert (bucket.get("bytes"), bucket.get("kept")) == (b"abcd!!", b"kkk")
    assert bucket.files() == SAVED[case]
    assert not list(run.cwd.iterdir())


def test_a_package_that_is_refused_raises(petrel, proxy):
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    petrel(CHECKPOINTS.refused_package)


def test_a_save_that_fails_leaves_the_previous_checkpoint(petrel, bucket):
    bucket.put("a.pt", b"previous")
    petrel("""
        import pytest, torch

        unpicklable = {"weight": torch.ones(5_000_000), "oops": lambda: 0}
        with pytest.raises(Exception, match="pickle"):
            torch.save(unpicklable, ROOT + "/a.pt")
        with pytest.raises(Exception, match="pickle"), open(ROOT + "/a.pt", "wb") as file:
            torch.save(unpicklable, file)
    """)
    assert bucket.get("a.pt") == b"previous"


@pytest.mark.slow
def test_a_save_that_cannot_be_sent_is_kept_on_the_node(petrel, bucket, proxy):
    bucket.put("a.pt", b"previous")
    proxy.spoil("part", s3_error(500, "InternalError"), skip=1, times=None)
    code = "import torch; torch.save(torch.arange(50_000_000, dtype=torch.int32), ROOT + '/a.pt')"
    failed = petrel(code, env={"AWS_MAX_ATTEMPTS": 2}, check=False)
    last_line = failed.stderr.splitlines()[-1]
    assert last_line.startswith("OSError: [Errno 5]") and f"{bucket.url}/a.pt" in last_line
    kept = re.search(r"kept in (\S+/data)", last_line)[1]
    assert torch.equal(torch.load(kept), torch.arange(50_000_000, dtype=torch.int32))
    assert bucket.get("a.pt") == b"previous"
    assert bucket.unfinished_uploads("a.pt") == []


@pytest.mark.slow
def test_a_save_that_is_killed_leaves_the_previous_checkpoint(petrel, bucket, proxy):
    bucket.put("a.pt", b"previous")
    with petrel.start("import torch; torch.save(torch.ones(50_000_000), ROOT + '/a.pt')") as process:
        proxy.spoil("part", after(process.kill), skip=2)
        assert process.wait() == -9
    assert bucket.get("a.pt") == b"previous"


def test_a_load_starts_again_if_the_checkpoint_is_replaced(petrel, bucket, proxy):
    def put(value):
        torch.save(torch.full((3_000_000,), value), content := io.BytesIO())
        bucket.put("a.pt", content.getvalue())

    put(1)
    proxy.spoil("get", after(lambda: put(2)), skip=1)
    assert petrel("import torch; print(torch.load(ROOT + '/a.pt').unique())").stdout == "tensor([2])\n"


@without_torch
@pytest.mark.parametrize("case", ARRAYS.checks, ids=str)
def test_numpy(petrel, run, case):
    petrel(case)
    assert not list(run.cwd.iterdir())


@without_torch
def test_a_memory_map_is_sent_when_flushed_deleted_or_left_open(petrel, run, bucket):
    petrel(ARRAYS.write_through_maps)
    assert bucket.get("map") == bytes([1, 2, 3]) + bytes(999_997)
    assert not list(run.cwd.iterdir())


@without_torch
def test_tofile_keeps_its_own_errors_and_is_put_back(petrel, run, bucket):
    code = """
        import autopatch, numpy, pytest
        original = vars(numpy.ndarray)["tofile"]
        with autopatch.enabled("petrel"):
            for path in "local", ROOT + "/a":
                with pytest.raises(OSError, match="^cannot write object arrays"):
                    numpy.array([None]).tofile(path)
                numpy.arange(3).tofile(file=path, sep=",")
        assert vars(numpy.ndarray)["tofile"] is original
    """
    petrel(code, features=None)
    assert bucket.get("a") == (run.cwd / "local").read_bytes() == b"0,1,2"


@without_torch
def test_an_array_that_does_not_fit_the_disk_leaves_the_previous_one(petrel, bucket):
    bucket.put("a.npy", b"previous")
    code = """
        import numpy, resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        numpy.save(ROOT + "/a.npy", numpy.ones(100_000))
    """
    assert "OSError" in petrel(code, check=False).stderr
    assert bucket.get("a.npy") == b"previous"


def test_a_large_checkpoint_is_mapped_unless_that_would_be_wrong_or_is_declined(petrel):
    petrel(PROGRAMS / "large_checkpoint.py")


@without_torch
def test_a_memory_map_that_is_only_read_is_not_uploaded(petrel, bucket, proxy):
    bucket.put("map", bytes([7]) * 1_000_000)
    assert petrel("import numpy; print(numpy.memmap(ROOT + '/map')[-1])").stdout == "7\n"
    assert not proxy.of_kind("put")


@pytest.mark.slow
def test_together_with_the_real_torch_npu(petrel, bucket):
    code = """
        import torch
        torch.save({"weight": torch.ones(3).npu()}, ROOT + "/a.pt")
        for options in ({}, {"mmap": True}):
            weight = torch.load(ROOT + "/a.pt", **options)["weight"]
            print(weight.device, weight.cpu().tolist())
    """
    assert petrel(code, features="npu,petrel", env=with_cann(2), warm=False).stdout.endswith(
        "npu:0 [1.0, 1.0, 1.0]\n" * 2
    )
    assert bucket.keys() == ["a.pt"]
