"""The real torch_npu wheel: with no CANN, and on stand-in CANN libraries."""

import sys

import pytest

from tests.rigs import cann

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="torch_npu is built for Linux only")]

NO_CANN = "found no NPU (torch_npu cannot be imported: ImportError: libhccl.so"
TORCH_NPU_FIRST = "try:\n    import torch_npu\nexcept ImportError as error:\n    assert 'libhccl' in str(error)\n"
either_order = pytest.mark.parametrize("first", ["import torch", TORCH_NPU_FIRST], ids=["torch", "torch_npu"])


def ours(done):
    return [line for line in done.stderr.splitlines() if line.startswith("autopatch:")]


def test_without_cann_torch_does_not_import_while_off(run_on):
    done = run_on(cann.without_cann(), "import torch", features=None, check=False)
    assert done.returncode == 1
    assert "libhccl.so" in done.stderr


@either_order
def test_without_cann_torch_and_its_libraries_work(run_on, first):
    code = """
        import importlib.metadata, importlib.util, os, sys
        find_spec, load = importlib.util.find_spec, importlib.metadata.EntryPoint.load
        exec(sys.argv[1])
        import autopatch, torch
        from checkpoints import *

        assert "TORCH_DEVICE_BACKEND_AUTOLOAD" not in os.environ
        for path in [*ASCEND, CUDA]:
            check(path)
            check(path, weights_only=False)
        with raises(ImportError, "installed but cannot be imported: ImportError: libhccl.so"):
            import torch_npu

        from transformers.utils import is_torch_npu_available
        assert not is_torch_npu_available()
        assert "failed" not in {each.state for each in autopatch.status()}, autopatch.status()

        autopatch.disable("npu")
        assert importlib.util.find_spec is find_spec and importlib.metadata.EntryPoint.load is load
        assert find_spec("torch_npu").origin.endswith("__init__.py")
    """
    (line,) = run_on(cann.without_cann(), code, first).stderr.splitlines()
    assert NO_CANN in line


@either_order
def test_without_cann_is_fatal_when_strict(run_on, first):
    done = run_on(cann.without_cann(), f"{first}\nprint('went on')", env={"AUTOPATCH_STRICT": 1}, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert NO_CANN in line


def test_other_backends_still_load(run, run_on):
    metadata = run.folder / "other-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: other\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\nother = other:load\n")
    (run.folder / "other.py").write_text("def load(): print('other backend')")
    assert run_on(cann.without_cann(), "import torch").stdout == "other backend\n"


def test_autoloading_that_was_turned_off_stays_off(run_on):
    code = "import sys, torch; assert 'torch_npu' not in sys.modules"
    done = run_on(cann.with_cann(2), code, env={"TORCH_DEVICE_BACKEND_AUTOLOAD": 0, "AUTOPATCH_STRICT": 1})
    (line,) = ours(done)
    assert "no NPU until the program imports torch_npu" in line


@either_order
def test_checkpoints_load_onto_the_npu(run_on, first):
    code = """
        import pickle, sys
        exec(sys.argv[1])
        import autopatch, torch
        from checkpoints import *

        assert torch.load.__module__ == "torch_npu.utils.serialization" and torch.npu.device_count() == 2
        everything = dict.fromkeys(["npu:0", "npu:1", "cuda:0"], "cpu")
        for path in [*ASCEND, CUDA]:
            for weights_only in (True, False):
                check(path, "npu", weights_only=weights_only, mmap=True)
                check(path, "npu:1", weights_only=weights_only, map_location="cuda:1")
                for file in (path, as_legacy(path)):
                    check(file, "npu", weights_only=weights_only)
                    for place in ("cpu", everything, lambda storage, tag: storage):
                        check(file, "cpu", weights_only=weights_only, map_location=place)
        assert check(TAGGED, "npu")["bf"].device.index == 1
        with raises(Exception, "device_count() is 2"):
            torch.load(CUDA, map_location="cuda:2")

        from torch_npu import Format
        with torch.serialization.safe_globals([Format]):
            check(REBUILT[1], "npu")
        torch.save(Format.ND, "format.pt")
        assert torch.load("format.pt", weights_only=False) is Format.ND

        autopatch.disable("npu")
        with raises(pickle.UnpicklingError, "torch_npu.npu._format.Format"):
            torch.load(REBUILT[0])
        with raises(RuntimeError, "on a CUDA device"):
            torch.load(CUDA, weights_only=False)
    """
    assert ours(run_on(cann.with_cann(2), code, first, env={"AUTOPATCH_STRICT": 1})) == []


def test_with_cann_but_no_device_checkpoints_load_onto_the_cpu(run_on):
    code = """
        from checkpoints import *

        for path in [*ASCEND, CUDA]:
            check(path)
            check(path, weights_only=False)
    """
    (line,) = ours(run_on(cann.with_cann(0), code))
    assert "found no NPU (torch_npu sees no device)" in line


def test_a_torch_npu_that_refuses_this_torch_is_an_import_error(run_on):
    code = """
        import sys

        class OnCuda:  # as torch_npu starts, make torch pass for a CUDA build
            def find_spec(self, name, path=None, target=None):
                if name == "torch_npu" and hasattr(torch := sys.modules.get("torch"), "_C"):
                    torch._C._get_accelerator = lambda: torch.device("cuda")

        sys.meta_path.insert(0, OnCuda())
        from checkpoints import *

        with raises(ImportError, "Two accelerators"):
            import torch_npu
        check(REBUILT[0], weights_only=False)
    """
    (line,) = run_on(cann.with_cann(2), code).stderr.splitlines()
    assert "found no NPU (torch_npu cannot be imported: RuntimeError: Two accelerators" in line
