import io
import re

import pytest
import torch

from tests.rigs.cann import with_cann
from tests.rigs.proxy import after, s3_error


def test_every_argument_of_save_and_load(petrel, run, bucket):
    petrel("""
        import mmap, pathlib, pickle, pytest, torch

        weight = torch.arange(3_000_000.0)
        state = {"weight": weight, "view": weight[5:9], "step": 7}

        def check(loaded):
            assert torch.equal(loaded["weight"], weight) and loaded["step"] == 7
            assert loaded["view"].untyped_storage().data_ptr() == loaded["weight"].untyped_storage().data_ptr()

        torch.save(obj=state, f=ROOT + "/zip.pt", pickle_module=pickle, pickle_protocol=2)
        torch.save(state, pathlib.Path(ROOT) / "legacy.pt", _use_new_zipfile_serialization=False)
        with open(ROOT + "/file.pt", "wb") as file:
            torch.save(state, file)
        with torch.serialization.skip_data():
            torch.save(state, ROOT + "/hollow.pt")
        assert torch.load(ROOT + "/hollow.pt")["weight"].shape == weight.shape

        for name in ("zip.pt", "legacy.pt", "file.pt"):
            check(torch.load(f=f"{ROOT}/{name}", map_location="cpu", weights_only=True))
            check(torch.load(pathlib.Path(ROOT, name), lambda storage, _: storage, weights_only=False))
            with open(f"{ROOT}/{name}", "rb") as file:
                check(torch.load(file))
        mapped = torch.load(ROOT + "/zip.pt", mmap=True)
        torch.save({"other": 1}, ROOT + "/again.pt")
        torch.save(mapped, ROOT + "/zip.pt")  # over the file that it maps
        check(mapped)
        mapped["weight"].zero_()
        check(torch.load(ROOT + "/zip.pt", mmap=True))

        with torch.serialization.set_default_mmap_options(mmap.MAP_SHARED), pytest.raises(OSError, match="MAP_SHARED"):
            torch.load(ROOT + "/zip.pt", mmap=True)
        with pytest.raises(FileNotFoundError) as caught:
            torch.load(ROOT + "/missing.pt")
        assert caught.value.filename == ROOT + "/missing.pt"

        @torch.jit.script
        def double(x):
            return 2 * x

        layer, x = torch.nn.Linear(2, 2), torch.ones(2)
        scripted = torch.jit.script(layer)
        torch.jit.save(scripted, pathlib.Path(ROOT) / "script.pt", _extra_files={"note": "hi"})
        torch.jit.trace(layer, x).save(ROOT + "/trace.pt")
        double.save(ROOT + "/function.pt")
        scripted._save_for_lite_interpreter(ROOT + "/lite.ptl")
        torch.export.save(torch.export.export(layer, (x,)), ROOT + "/exported.pt2")
        from torch.jit.mobile import _load_for_lite_interpreter

        extra = {"note": ""}
        for module in (
            torch.jit.load(ROOT + "/script.pt", map_location="cpu", _extra_files=extra),
            torch.jit.load(ROOT + "/trace.pt"),
            torch.load(ROOT + "/trace.pt", weights_only=False),
            _load_for_lite_interpreter(ROOT + "/lite.ptl"),
            torch.export.load(ROOT + "/exported.pt2").module(),
        ):
            assert torch.equal(module(x), layer(x))
        assert extra == {"note": b"hi"} and torch.equal(torch.jit.load(ROOT + "/function.pt")(x), 2 * x)
    """)
    for name in ("zip.pt", "legacy.pt", "file.pt"):
        assert torch.equal(torch.load(io.BytesIO(bucket.get(name)))["weight"], torch.arange(3_000_000.0))
    assert len(bucket.keys()) == 10
    assert not list(run.cwd.iterdir())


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


def test_numpy(petrel, run, bucket):
    petrel("""
        import subprocess
        import numpy as np

        def elsewhere(name):
            code = f"import sys; sys.stdout.buffer.write(open('{ROOT}/{name}', 'rb').read())"
            return list(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout[:3])

        table = np.arange(6.0).reshape(3, 2)
        for name in ("table.txt", "table.txt.gz"):
            np.savetxt(f"{ROOT}/{name}", table)
            assert (np.loadtxt(f"{ROOT}/{name}") == table).all() and (np.genfromtxt(f"{ROOT}/{name}") == table).all()

        mapped = np.memmap(ROOT + "/map", mode="w+", shape=1_000_000)
        mapped[0] = 1
        assert np.fromfile(ROOT + "/map", "uint8", count=1) == [1]
        mapped.flush()
        assert elsewhere("map") == [1, 0, 0]
        mapped[1] = 2
        del mapped
        assert elsewhere("map") == [1, 2, 0]
        left_open = np.memmap(ROOT + "/map", mode="r+")
        left_open[2] = 3

        array = np.lib.format.open_memmap(ROOT + "/array.npy", "w+", "int64", (100_000,))
        array[:] = np.arange(100_000)
        del array
        assert np.load(ROOT + "/array.npy", mmap_mode="r")[-1] == np.load(ROOT + "/array.npy")[-1] == 99_999
    """)
    assert bucket.get("map") == bytes([1, 2, 3]) + bytes(999_997)
    assert not list(run.cwd.iterdir())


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
    petrel("""
        import io, torch, zipfile

        def is_mapped(name, **options):
            weight = torch.load(f"{ROOT}/{name}", **options)
            assert torch.equal(weight, original)
            weight.zero_()
            return "/objects/" in open("/proc/self/maps").read()

        original = torch.rand(9_000_000)
        torch.save(original, ROOT + "/plain.pt")
        torch.save(original, ROOT + "/legacy.pt", _use_new_zipfile_serialization=False)
        with zipfile.ZipFile(ROOT + "/plain.pt") as plain:
            with zipfile.ZipFile(ROOT + "/packed.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as packed:
                for name in plain.namelist():
                    packed.writestr(name, plain.read(name))
        assert is_mapped("plain.pt") and is_mapped("plain.pt")
        assert not (is_mapped("plain.pt", mmap=False) or is_mapped("legacy.pt") or is_mapped("packed.pt"))
    """)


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
    assert petrel(code, features="npu,petrel", env=with_cann(2)).stdout.endswith("npu:0 [1.0, 1.0, 1.0]\n" * 2)
    assert bucket.keys() == ["a.pt"]
